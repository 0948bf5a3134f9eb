(class_definition name: (identifier) @name superclasses: (argument_list (_) @_base)
  (#match? @_base "^(enum[.])?(Int|Str)?Enum$")) @enum
(class_definition name: (identifier) @name) @class
(function_definition name: (identifier) @name parameters: (parameters) @parameters) @function
(type_alias_statement left: (type (identifier) @name)) @type
(assignment left: [(identifier) @name (pattern_list (identifier) @name) (tuple_pattern (identifier) @name)]) @variable
(augmented_assignment left: (identifier) @name) @variable
(assignment left: (attribute object: (identifier) @_self attribute: (identifier) @name) (#eq? @_self "self")) @field

(class_definition superclasses: (argument_list (_) @base))
(lambda) @local
(expression_statement (string) @documentation)
