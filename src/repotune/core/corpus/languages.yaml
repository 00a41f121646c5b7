# The languages that repotune knows. `corpus.languages` in a config takes entries of the same form.
python:
  extensions: [.py, .pyi, .pyw, .ipynb]
  grammar: tree_sitter_python:language
  comments: ["#"]
  containers: [module, block, argument_list, parameters, list, tuple, dictionary, assignment, return_statement,
               if_statement, keyword_argument]
c:
  extensions: [.c, .h]
  grammar: tree_sitter_c:language
  comments: &slashes ["//", "/*", "* ", "*/"]
  containers: [translation_unit, compound_statement, argument_list, parameter_list, initializer_list,
               field_declaration_list, enumerator_list, init_declarator, return_statement, parenthesized_expression]
cpp:
  extensions: [.cc, .cpp, .cxx, .hh, .hpp, .hxx, .cu, .cuh]
  grammar: tree_sitter_cpp:language
  comments: *slashes
  containers: [translation_unit, compound_statement, argument_list, parameter_list, initializer_list,
               field_declaration_list, declaration_list, enumerator_list, init_declarator, return_statement,
               condition_clause, template_argument_list]
javascript:
  extensions: [.js, .jsx, .mjs, .cjs]
  grammar: tree_sitter_javascript:language
  comments: *slashes
  containers: [program, statement_block, class_body, arguments, formal_parameters, array, object,
               variable_declarator, return_statement, parenthesized_expression, jsx_element]
typescript:
  extensions: [.ts, .mts, .cts]
  grammar: tree_sitter_typescript:language_typescript
  comments: *slashes
  containers: &typescript [program, statement_block, class_body, interface_body, enum_body, object_type, arguments,
                           formal_parameters, array, object, variable_declarator, return_statement,
                           parenthesized_expression, jsx_element]
tsx:
  extensions: [.tsx]
  grammar: tree_sitter_typescript:language_tsx
  comments: *slashes
  containers: *typescript
go:
  extensions: [.go]
  grammar: tree_sitter_go:language
  comments: *slashes
  containers: [source_file, block, statement_list, argument_list, parameter_list, literal_value,
               field_declaration_list, expression_list, if_statement]
rust:
  extensions: [.rs]
  grammar: tree_sitter_rust:language
  comments: *slashes
  containers: [source_file, block, declaration_list, arguments, parameters, match_block, field_declaration_list,
               field_initializer_list, enum_variant_list, let_declaration, array_expression]
java:
  extensions: [.java]
  grammar: tree_sitter_java:language
  comments: *slashes
  containers: [program, block, class_body, interface_body, constructor_body, argument_list, formal_parameters,
               array_initializer, variable_declarator, return_statement, parenthesized_expression]

# No grammar: holes come from lines.
csharp: {extensions: [.cs], comments: *slashes}
kotlin: {extensions: [.kt, .kts], comments: *slashes}
swift: {extensions: [.swift], comments: *slashes}
scala: {extensions: [.scala], comments: *slashes}
dart: {extensions: [.dart], comments: *slashes}
php: {extensions: [.php], comments: *slashes}
zig: {extensions: [.zig], comments: *slashes}
objective-c: {extensions: [.m, .mm], comments: *slashes}
protobuf: {extensions: [.proto], comments: *slashes}
ruby: {extensions: [.rb], filenames: [Rakefile, Gemfile], comments: ["#"]}
perl: {extensions: [.pl, .pm], comments: ["#"]}
r: {extensions: [.r], comments: ["#"]}
julia: {extensions: [.jl], comments: ["#"]}
elixir: {extensions: [.ex, .exs], comments: ["#"]}
shell: {extensions: [.sh, .bash, .zsh], comments: ["#"]}
terraform: {extensions: [.tf], comments: ["#"]}
make: {extensions: [.mk], filenames: [Makefile, GNUmakefile], comments: ["#"]}
cmake: {extensions: [.cmake], filenames: [CMakeLists.txt], comments: ["#"]}
lua: {extensions: [.lua], comments: ["--"]}
haskell: {extensions: [.hs], comments: ["--"]}
sql: {extensions: [.sql], comments: ["--"]}
ocaml: {extensions: [.ml, .mli]}
vim: {extensions: [.vim], comments: ['"']}
css: {extensions: [.css, .scss], comments: ["/*"]}
html: {extensions: [.html, .vue, .svelte]}

markdown: {extensions: [.md, .mdx], code: false}
yaml: {extensions: [.yaml, .yml], comments: ["#"], code: false}
toml: {extensions: [.toml], comments: ["#"], code: false}
json: {extensions: [.json], code: false}
text: {code: false}
