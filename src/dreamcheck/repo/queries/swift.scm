(class_declaration "class" name: (type_identifier) @name) @class
(class_declaration "enum" name: (type_identifier) @name) @enum
(class_declaration name: (type_identifier) @name) @type
(class_declaration name: (user_type) @name) @extension
(protocol_declaration name: (type_identifier) @name) @type
(typealias_declaration name: (type_identifier) @name) @type
(enum_entry name: (simple_identifier) @name) @variant
(function_declaration name: (simple_identifier) @name) @function @parameters
(protocol_function_declaration name: (simple_identifier) @name) @prototype @parameters
(property_declaration name: (pattern (simple_identifier) @name)) @variable
(protocol_property_declaration name: (pattern (simple_identifier) @name)) @variable

(inheritance_specifier) @base
[(lambda_literal) (init_declaration) (computed_property)] @local
