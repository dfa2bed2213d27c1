//! The oracle of Emu's tests: the same function with the annotations deleted.

use proc_macro::{Delimiter, Group, Ident, TokenStream, TokenTree};

/// Keeps a function, and adds a copy without `#[gpu…]` and `gpu_do!` for [`plain!`] to call.
#[proc_macro_attribute]
pub fn twin(_: TokenStream, function: TokenStream) -> TokenStream {
    let mut copy: Vec<TokenTree> = stripped(function.clone()).into_iter().collect();
    let name = copy.iter().position(|tree| is_word(tree, "fn")).expect("a function") + 1;
    copy[name] = renamed(&copy[name]);
    function.into_iter().chain(copy).collect()
}

/// A `#[test]` that also asserts that its loops ran on the device.
#[proc_macro_attribute]
pub fn device_test(_: TokenStream, function: TokenStream) -> TokenStream {
    let mut trees: Vec<TokenTree> = function.into_iter().collect();
    let parsed = |text: &str| text.parse::<TokenStream>().expect("it is Rust");
    let closure = parsed("||").into_iter().chain(trees.pop()).collect();
    let call = parsed("crate::support::dispatching").into_iter().chain([Group::new(
        Delimiter::Parenthesis,
        closure,
    )
    .into()]);
    parsed("#[test]")
        .into_iter()
        .chain(trees)
        .chain([Group::new(Delimiter::Brace, call.collect()).into()])
        .collect()
}

/// What `#[test]` is in a browser: an export with the test's path as its name.
#[proc_macro_attribute]
pub fn test(_: TokenStream, function: TokenStream) -> TokenStream {
    let trees: Vec<TokenTree> = function.into_iter().collect();
    let at = trees.iter().position(|tree| is_word(tree, "fn")).expect("a function");
    let (name, is_async) = (&trees[at + 1], trees[..at].iter().any(|tree| is_word(tree, "async")));
    let run =
        if is_async { format!("run_async({name}())") } else { format!("run_blocking({name})") };
    let export = format!(
        r#"const _: () = {{
            #[unsafe(export_name = concat!(module_path!(), "::{name}"))]
            extern "C" fn export() {{ crate::harness::{run} }}
        }};"#
    );
    trees.into_iter().chain(export.parse::<TokenStream>().expect("it is Rust")).collect()
}

/// Turns `function(arguments)` into a call of the function's twin.
#[proc_macro]
pub fn plain(call: TokenStream) -> TokenStream {
    let mut trees = call.into_iter();
    trees.next().iter().map(renamed).chain(trees).collect()
}

fn renamed(name: &TokenTree) -> TokenTree {
    Ident::new(&format!("{name}_plain"), name.span()).into()
}

fn is_word(tree: &TokenTree, word: &str) -> bool {
    matches!(tree, TokenTree::Ident(ident) if ident.to_string() == word)
}

fn stripped(tokens: TokenStream) -> TokenStream {
    let is_annotation = |group: &Group| {
        let first = group.stream().into_iter().next();
        group.delimiter() == Delimiter::Bracket
            && first.is_some_and(|name| is_word(&name, "gpu") || is_word(&name, "gpu_use"))
    };
    let trees: Vec<TokenTree> = tokens.into_iter().collect();
    let (mut rest, mut kept) = (trees.as_slice(), TokenStream::new());
    while let [first, others @ ..] = rest {
        rest = match (first, others) {
            (TokenTree::Punct(hash), [TokenTree::Group(group), after @ ..])
                if *hash == '#' && is_annotation(group) =>
            {
                after
            }
            (name, [_, _, _, after @ ..]) if is_word(name, "gpu_do") => after,
            (name, [_, TokenTree::Group(chain), after @ ..]) if is_word(name, "gpu") => {
                kept.extend(chain.stream());
                after
            }
            (TokenTree::Group(old), _) => {
                let mut new = Group::new(old.delimiter(), stripped(old.stream()));
                new.set_span(old.span());
                kept.extend([TokenTree::from(new)]);
                others
            }
            _ => {
                kept.extend([first.clone()]);
                others
            }
        };
    }
    kept
}
