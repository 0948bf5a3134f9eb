(class_definition name: (_) @name) @class
(mixin_declaration (identifier) @name) @type
(type_alias "typedef" . (type_identifier) @name) @type
(enum_declaration name: (_) @name) @enum
(enum_constant name: (_) @name) @variant
(extension_declaration class: (type_identifier) @name) @extension
((function_signature name: (_) @name (formal_parameter_list) @parameters) @function . (function_body) @body)
((method_signature (function_signature name: (_) @name (formal_parameter_list) @parameters)) @function
  . (function_body) @body)
(function_signature name: (_) @name (formal_parameter_list) @parameters) @prototype
(constructor_signature "." . (identifier) @name) @prototype
(constant_constructor_signature "." . (identifier) @name) @prototype
(factory_constructor_signature "." . (identifier) @name) @prototype
(getter_signature name: (_) @name) @variable
(setter_signature name: (_) @name) @variable
(static_final_declaration . (identifier) @name) @variable
(initialized_identifier . (identifier) @name) @variable

(superclass (type_identifier) @base)
(mixins (type_identifier) @base)
(interfaces (type_identifier) @base)
(function_body) @local
