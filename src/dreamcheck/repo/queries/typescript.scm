; These follow the patterns of javascript.scm.
(abstract_class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @type
(type_alias_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @enum
(enum_body [(property_identifier) @name @variant (enum_assignment name: (_) @name) @variant])
(internal_module name: (_) @name) @module
(function_signature name: (_) @name parameters: (_) @parameters) @prototype
(method_signature name: (_) @name parameters: (_) @parameters) @prototype
(abstract_method_signature name: (_) @name parameters: (_) @parameters) @prototype
(public_field_definition name: (_) @name value: (arrow_function parameters: (_) @parameters)) @function
(public_field_definition name: (_) @name) @field
(property_signature name: (property_identifier) @name) @variable
(required_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @name) @field

(extends_type_clause type: (_) @base)
