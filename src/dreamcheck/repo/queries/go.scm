(type_spec name: (type_identifier) @name) @type
(type_alias name: (type_identifier) @name type: (_) @base) @type
(function_declaration name: (identifier) @name parameters: (_) @parameters) @function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner))
  name: (field_identifier) @name parameters: (_) @parameters) @function
(method_elem name: (field_identifier) @name parameters: (_) @parameters) @prototype
(field_declaration name: (field_identifier) @name) @variable
(const_spec (identifier) @name) @variable
(var_spec (identifier) @name) @variable

(field_declaration !name type: (_) @base)
(interface_type (type_elem) @base)
(func_literal) @local
