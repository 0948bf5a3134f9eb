(call target: (identifier) @_call (arguments . (alias) @name) (#any-of? @_call "defmodule" "defprotocol")) @module
(call target: (identifier) @_call
  (arguments . [(identifier) @name
                (call target: (identifier) @name (arguments) @parameters)
                (binary_operator left: (call target: (identifier) @name (arguments) @parameters) operator: "when")])
  (#any-of? @_call "def" "defp" "defmacro" "defmacrop" "defguard" "defguardp" "defdelegate")) @function
(call target: (identifier) @_call
  (arguments (binary_operator left: [(identifier) @name (call target: (identifier) @name (arguments) @parameters)]))
  (#any-of? @_call "callback" "macrocallback")) @prototype
(call target: (identifier) @_call (arguments (binary_operator left: (identifier) @name))
  (#any-of? @_call "type" "typep" "opaque")) @type
(call target: (identifier) @_call
  (arguments [(keywords (pair key: (_) @name)) (list [(atom) @name (keywords (pair key: (_) @name))])])
  (#eq? @_call "defstruct")) @field
(unary_operator operator: "@" operand: (call target: (identifier) @name)
  (#not-match? @name "^(\\w*doc|spec|typep?|opaque|\\w*callbacks?|impl|behaviour|derive|enforce_keys|tag)$")) @variable

(call target: (identifier) @_call (arguments . (alias) @base) (#eq? @_call "use"))
(unary_operator operand: (call target: (identifier) @_call) (#match? @_call "^(module|type)?doc$")) @documentation
