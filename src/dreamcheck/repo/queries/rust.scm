(struct_item name: (_) @name) @type
(union_item name: (_) @name) @type
(trait_item name: (_) @name) @type
(type_item name: (_) @name type: (_) @base) @type
(associated_type name: (_) @name) @type
(enum_item name: (_) @name) @enum
(enum_variant name: (_) @name) @variant
(mod_item name: (_) @name) @module
(impl_item type: (_) @name) @extension
(function_item name: (_) @name parameters: (_) @parameters) @function
(function_signature_item name: (_) @name parameters: (_) @parameters) @prototype
(macro_definition name: (_) @name) @prototype
(field_declaration name: (_) @name) @variable
(const_item name: (_) @name) @variable
(static_item name: (_) @name) @variable

(impl_item trait: (_) @base)
(trait_item bounds: (trait_bounds (_) @base))
(impl_item body: (declaration_list (macro_invocation) @base))
