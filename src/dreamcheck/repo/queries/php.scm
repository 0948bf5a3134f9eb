(class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @type
(trait_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @enum
(enum_case name: (_) @name) @variant
(function_definition name: (_) @name parameters: (_) @parameters) @function
(method_declaration name: (_) @name parameters: (_) @parameters body: (_)) @function
(method_declaration name: (_) @name parameters: (_) @parameters) @prototype
(const_element . (name) @name) @field
(property_element name: (_) @name) @field
(property_promotion_parameter name: (_) @name) @field

(base_clause (_) @base)
(class_interface_clause (_) @base)
(use_declaration (_) @base)
