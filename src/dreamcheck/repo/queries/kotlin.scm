(class_declaration name: (_) @name (enum_class_body)) @enum
(class_declaration "interface" name: (_) @name) @type
(class_declaration name: (_) @name) @class
(object_declaration name: (_) @name) @type
(type_alias type: (identifier) @name) @type
(enum_entry (identifier) @name) @variant
(function_declaration (user_type) @owner . name: (_) @name (function_value_parameters) @parameters) @function
(function_declaration name: (_) @name (function_value_parameters) @parameters (function_body)) @function
(function_declaration name: (_) @name (function_value_parameters) @parameters) @prototype
(property_declaration (user_type) @owner . (variable_declaration (identifier) @name)) @variable
(property_declaration (variable_declaration (identifier) @name)) @variable
(class_parameter ["val" "var"] . (identifier) @name) @field

(delegation_specifier) @base
[(lambda_literal) (anonymous_initializer) (secondary_constructor) (function_body)] @local
