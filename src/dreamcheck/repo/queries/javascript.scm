(class_declaration name: (_) @name) @class
(class name: (_) @name) @class
(function_declaration name: (identifier) @name parameters: (_) @parameters) @function
(generator_function_declaration name: (identifier) @name parameters: (_) @parameters) @function
(method_definition ["get" "set"] name: (_) @name) @field @local
(method_definition name: (_) @name parameters: (_) @parameters) @method
(variable_declarator name: (identifier) @name
  value: [(arrow_function parameters: (_) @parameters) (function_expression parameters: (_) @parameters)]) @function
(variable_declarator name: (identifier) @name value: (arrow_function)) @function
(variable_declarator
  name: [(identifier) @name
         (array_pattern (identifier) @name)
         (object_pattern (shorthand_property_identifier_pattern) @name)]) @variable
(assignment_expression left: (identifier) @name) @variable
(assignment_expression left: (member_expression object: (this) property: (_) @name)) @field
(assignment_expression left: (member_expression object: (identifier) @_exports property: (_) @name)
  (#eq? @_exports "exports")) @variable
(class_body (_ property: (_) @name) @field)

(class_heritage (_) @base)
[(arrow_function) (function_expression) (generator_function)] @local
