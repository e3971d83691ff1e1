# Only run.sh links the harness, since that takes clang. Every build checks that it compiles.
add_library(jg_fuzz_readers OBJECT readers.c)
target_link_libraries(jg_fuzz_readers PRIVATE jg_shapes)
