# The languages that repotune knows. `corpus.languages` in a config takes entries of the same form.
python:
  extensions: [.py, .pyi, .pyw, .ipynb]
  interpreters: [python, pypy, uv]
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
  interpreters: [node, nodejs]
  grammar: tree_sitter_javascript:language
  comments: *slashes
  containers: [program, statement_block, class_body, arguments, formal_parameters, array, object,
               variable_declarator, return_statement, parenthesized_expression, jsx_element]
typescript:
  extensions: [.ts, .mts, .cts]
  interpreters: [deno, bun, ts-node, tsx]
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
csharp:
  extensions: [.cs]
  grammar: tree_sitter_c_sharp:language
  comments: *slashes
  containers: [compilation_unit, block, declaration_list, argument_list, parameter_list, initializer_expression,
               enum_member_declaration_list, switch_body, variable_declarator, return_statement]
kotlin:
  extensions: [.kt, .kts]
  grammar: tree_sitter_kotlin:language
  comments: *slashes
  containers: [source_file, block, class_body, enum_class_body, lambda_literal, value_arguments, class_parameters,
               function_value_parameters, property_declaration, when_expression, return_expression]
swift:
  extensions: [.swift]
  interpreters: [swift]
  grammar: tree_sitter_swift:language
  comments: *slashes
  containers: [source_file, statements, class_body, enum_class_body, protocol_body, value_arguments, array_literal,
               dictionary_literal, property_declaration, control_transfer_statement]
php:
  extensions: [.php]
  interpreters: [php]
  grammar: tree_sitter_php:language_php
  comments: *slashes
  containers: [program, compound_statement, declaration_list, arguments, formal_parameters, switch_block,
               array_creation_expression, assignment_expression, return_statement, parenthesized_expression]
ruby:
  extensions: [.rb, .rake, .gemspec]
  filenames: [Rakefile, Gemfile]
  interpreters: [ruby]
  grammar: tree_sitter_ruby:language
  comments: ["#"]
  containers: [program, body_statement, block_body, then, argument_list, method_parameters, array, hash, assignment]
lua:
  extensions: [.lua]
  interpreters: [lua, luajit]
  grammar: tree_sitter_lua:language
  comments: ["--"]
  containers: [chunk, block, arguments, parameters, table_constructor, expression_list]
shell:
  extensions: [.sh, .bash, .zsh]
  interpreters: [sh, bash, zsh, dash, ksh]
  grammar: tree_sitter_bash:language
  comments: ["#"]
  containers: [program, compound_statement, do_group, if_statement, case_item, command, pipeline, array]
css:
  extensions: [.css, .scss]
  grammar: tree_sitter_css:language
  comments: ["/*"]
  containers: [stylesheet, block, declaration, arguments, keyframe_block_list]
html:
  extensions: [.html, .htm]
  grammar: tree_sitter_html:language
  containers: [document, element, start_tag]
vue: &component
  extensions: [.vue]
  grammar: tree_sitter_typescript:language_typescript
  scripts_only: true
  comments: *slashes
  containers: *typescript
svelte: {<<: *component, extensions: [.svelte]}

# These grammars come with the `languages` extra. Without it, holes come from lines.
scala:
  extensions: [.scala]
  grammar: tree_sitter_scala:language
  comments: *slashes
  containers: [compilation_unit, block, indented_block, template_body, case_block, arguments, parameters,
               class_parameters, val_definition]
dart:
  extensions: [.dart]
  grammar: tree_sitter_dart:language
  comments: *slashes
  containers: [program, block, class_body, enum_body, switch_block, arguments, formal_parameter_list, list_literal]
zig:
  extensions: [.zig]
  grammar: tree_sitter_zig:language
  comments: *slashes
  containers: [source_file, block, struct_declaration, call_expression, arguments, parameters, initializer_list,
               variable_declaration, return_expression]
elixir:
  extensions: [.ex, .exs]
  interpreters: [elixir]
  grammar: tree_sitter_elixir:language
  comments: ["#"]
  containers: [source, do_block, else_block, body, arguments, list, tuple, map_content, keywords]
haskell:
  extensions: [.hs]
  grammar: tree_sitter_haskell:language
  comments: ["--"]
  containers: [declarations, class_declarations, instance_declarations, local_binds, do, alternatives, match, apply,
               list, tuple, import_list]
terraform:
  extensions: [.tf, .hcl]
  grammar: tree_sitter_hcl:language
  comments: ["#"]
  containers: [body, attribute, function_arguments, object, tuple]
sql:
  extensions: [.sql]
  grammar: tree_sitter_sql:language
  comments: ["--"]
  containers: [program, statement, select_expression, from, where, column_definitions, invocation, list]
verilog:
  extensions: [.v, .vh, .sv, .svh]
  grammar: tree_sitter_systemverilog:language
  comments: *slashes
  containers: [source_file, module_declaration, class_declaration, seq_block, case_statement, list_of_arguments,
               list_of_port_declarations, list_of_port_connections, nonblocking_assignment, net_assignment]
fortran:
  extensions: [.f, .for, .f90, .f95, .f03, .f08]
  grammar: tree_sitter_fortran:language
  comments: ["!"]
  containers: [translation_unit, program, module, subroutine, function, do_loop, if_statement, argument_list,
               parameters, assignment_statement]
powershell:
  extensions: [.ps1, .psm1]
  interpreters: [pwsh]
  grammar: tree_sitter_powershell:language
  comments: ["#"]
  containers: [statement_list, command_elements, parameter_list, argument_expression_list, hash_literal_body,
               assignment_expression]
solidity:
  extensions: [.sol]
  grammar: tree_sitter_solidity:language
  comments: *slashes
  containers: [source_file, contract_body, function_body, block_statement, struct_body, call_expression,
               assignment_expression, return_statement]

# No grammar: holes come from lines.
objective-c: {extensions: [.m, .mm], comments: *slashes}
protobuf: {extensions: [.proto], comments: *slashes}
perl: {extensions: [.pl, .pm], interpreters: [perl], comments: ["#"]}
r: {extensions: [.r], interpreters: [Rscript], comments: ["#"]}
julia: {extensions: [.jl], interpreters: [julia], comments: ["#"]}
make: {extensions: [.mk], filenames: [Makefile, GNUmakefile], interpreters: [make], comments: ["#"]}
cmake: {extensions: [.cmake], filenames: [CMakeLists.txt], comments: ["#"]}
ocaml: {extensions: [.ml, .mli]}
vim: {extensions: [.vim], comments: ['"']}
other: {}  # code in a language that is not listed

markdown: {extensions: [.md, .mdx], code: false}
yaml: {extensions: [.yaml, .yml], comments: ["#"], code: false}
toml: {extensions: [.toml], comments: ["#"], code: false}
json: {extensions: [.json], code: false}
text:
  extensions: [.txt, .text, .rst, .adoc, .org, .tex, .po, .pot, .xml, .ini, .cfg, .conf, .properties, .mod, .patch,
               .diff, .out, .golden]
  code: false
