add_test(NAME inner COMMAND probe l)
add_test(NAME only_nested COMMAND probe m CONFIGURATIONS Nested)
