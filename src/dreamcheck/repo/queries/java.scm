(class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @type
(record_declaration name: (_) @name) @type
(annotation_type_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @enum
(enum_constant name: (_) @name) @variant
(method_declaration name: (_) @name parameters: (_) @parameters body: (_)) @function
(method_declaration name: (_) @name parameters: (_) @parameters) @prototype
(annotation_type_element_declaration name: (_) @name) @prototype
(field_declaration (variable_declarator name: (_) @name)) @field
(constant_declaration (variable_declarator name: (_) @name)) @field
(record_declaration parameters: (formal_parameters (formal_parameter name: (_) @name) @field))

(superclass (_) @base)
(type_list (_) @base)
(constructor_declaration) @local
