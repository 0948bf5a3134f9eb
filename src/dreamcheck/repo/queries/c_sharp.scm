(class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @type
(struct_declaration name: (_) @name) @type
(record_declaration name: (_) @name) @type
(delegate_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @enum
(enum_member_declaration name: (_) @name) @variant
(namespace_declaration name: (_) @name) @module
(method_declaration name: (_) @name parameters: (_) @parameters body: (_)) @function
(method_declaration name: (_) @name parameters: (_) @parameters) @prototype
(local_function_statement name: (_) @name parameters: (_) @parameters) @function
(property_declaration name: (_) @name) @field
(event_declaration name: (_) @name) @field
(field_declaration (variable_declaration (variable_declarator name: (_) @name))) @field
(event_field_declaration (variable_declaration (variable_declarator name: (_) @name))) @field
(record_declaration (parameter_list (parameter name: (_) @name) @field))

(base_list (_) @base)
(constructor_declaration) @local
