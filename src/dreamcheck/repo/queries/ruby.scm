(class name: (_) @name) @class
(module name: (_) @name) @module
(method name: (_) @name parameters: (_)? @parameters) @method
(singleton_method name: (_) @name parameters: (_)? @parameters) @method
(alias name: (_) @name) @prototype
(assignment left: [(constant) (identifier) (global_variable)] @name) @variable
(assignment left: (instance_variable) @name) @field
(call method: (identifier) @_call arguments: (argument_list (simple_symbol) @name) (#match? @_call "^attr_")) @field

(superclass (_) @base)
(call method: (identifier) @_call arguments: (argument_list (_) @base) (#any-of? @_call "include" "extend" "prepend"))
[(do_block) (lambda)] @local
