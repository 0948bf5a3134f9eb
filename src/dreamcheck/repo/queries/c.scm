(struct_specifier name: (_) @name body: (_)) @type
(union_specifier name: (_) @name body: (_)) @type
(enum_specifier name: (_) @name body: (_)) @enum
(enumerator name: (_) @name) @variant
(type_definition type: (enum_specifier !name) declarator: (type_identifier) @name) @enum
(type_definition declarator: (type_identifier) @name) @type
(function_definition
  declarator: [(function_declarator declarator: (_) @name parameters: (_) @parameters)
               (_ (function_declarator declarator: (_) @name parameters: (_) @parameters))]) @function
(function_declarator declarator: (_) @name parameters: (_) @parameters) @prototype
(preproc_function_def name: (_) @name parameters: (_) @parameters) @prototype
(preproc_def name: (_) @name) @field
(field_declaration declarator: [(field_identifier) @name (_ declarator: (field_identifier) @name)]) @variable
(declaration
  declarator: [(identifier) @name (_ declarator: [(identifier) @name (_ declarator: (identifier) @name)])]) @variable

(function_definition) @local
