#[proc_macro]
pub fn same(tokens: proc_macro::TokenStream) -> proc_macro::TokenStream {
    tokens
}
