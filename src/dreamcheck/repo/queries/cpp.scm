; These follow the patterns of c.scm.
(class_specifier name: (_) @name body: (_)) @class
(alias_declaration name: (_) @name type: (_) @base) @type
(namespace_definition name: (_) @name) @module

(base_class_clause [(type_identifier) (qualified_identifier) (template_type)] @base)
(lambda_expression) @local
