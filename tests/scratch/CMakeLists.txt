add_library(jg_test_scratch STATIC scratch.c)
target_include_directories(jg_test_scratch PUBLIC ..)
target_link_libraries(jg_test_scratch PUBLIC SQLite::SQLite3 PkgConfig::Criterion)
