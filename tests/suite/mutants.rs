//! The macros on ill-formed input.

use emu::Rng;
use emu_core::syntax;
use proc_macro2::{Group, TokenStream, TokenTree};
use quote::quote;
use std::mem::discriminant;
use std::panic::AssertUnwindSafe;
use std::path::Path;

/// Changes a few tokens of the error cases and of working programs. `MUTANTS` sets how often.
#[test]
fn every_mutant_gives_rust_or_an_error() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let cases =
        std::fs::read_dir(folder.join("ui-tests")).unwrap().map(|file| file.unwrap().path());
    let programs = ["chains", "helpers", "iterators", "language", "sharing", "types"]
        .map(|name| folder.join(format!("tests/suite/{name}.rs")));
    let mut files: Vec<_> =
        cases.chain(programs).filter(|path| path.extension().unwrap() == "rs").collect();
    files.sort();
    let items: Vec<TokenStream> = files.iter().flat_map(|file| marked_items(file)).collect();
    let count = std::env::var("MUTANTS").map_or(2000, |count| count.parse().unwrap());
    let mut failures = Vec::new();
    for seed in 0..count {
        let mut rng = Rng::new(seed, 0);
        let [item, donor] = [(); 2].map(|()| pick(&mut rng, &items));
        let spare = all_trees(quote!(#item #item #donor));
        let item = (0..=rng.below(2)).fold(item, |item, _| {
            let mut place = rng.below(all_trees(item.clone()).len().max(1) as u32) as isize;
            mutated(item, &mut place, &spare, &mut rng)
        });
        let piece = match pick(&mut rng, &spare) {
            TokenTree::Group(group) => group.stream(),
            tree => tree.into(),
        };
        let arguments = if seed % 16 == 0 { piece.clone() } else { quote!() };
        let outcome = std::panic::catch_unwind(AssertUnwindSafe(|| {
            let as_item = |output: TokenStream| quote!(impl Own { #output });
            let as_value = |output: TokenStream| quote!(const VALUE: () = #output;);
            let used = syntax::gpu_use(arguments.clone(), item.clone());
            let marked = syntax::gpu_fn(arguments, item.clone());
            let outputs = [
                vec![used.clone(), as_item(used)],
                vec![marked.clone(), as_item(marked)],
                vec![syntax::derive_gpu_type(item.clone(), &[])],
                vec![syntax::derive_gpu_data(item.clone())],
                vec![as_value(syntax::stray_gpu(piece.clone()))],
                vec![as_value(syntax::gpu_async(quote!(move || { #piece })))],
                vec![as_value(syntax::gpu_chain(piece.clone()))],
            ];
            let is_answer = |output: &TokenStream| {
                has_error(output.clone()) || syn::parse2::<syn::File>(output.clone()).is_ok()
            };
            outputs.iter().position(|forms| !forms.iter().any(is_answer))
        }));
        match outcome {
            Ok(None) => {}
            Ok(Some(which)) => {
                failures.push(format!("output {which} is broken: {item}\n  or {piece}"))
            }
            Err(_) => failures.push(format!("a panic: {item}\n  or {piece}")),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn has_error(output: TokenStream) -> bool {
    output.into_iter().any(|tree| match tree {
        TokenTree::Group(group) => has_error(group.stream()),
        _ => matches!(tree, TokenTree::Ident(name) if name == "compile_error"),
    })
}

/// The items of a file that have one of Emu's attributes, without their attributes.
fn marked_items(file: &Path) -> Vec<TokenStream> {
    let tokens: TokenStream = std::fs::read_to_string(file).unwrap().parse().unwrap();
    let trees: Vec<TokenTree> = tokens.into_iter().collect();
    let is_last = |tree: &TokenTree| tree.to_string().starts_with(['{', ';']);
    let is_attribute = |tree: &&TokenTree| tree.to_string().starts_with(['#', '!', '[']);
    let is_marked = |item: &&[TokenTree]| {
        item.iter()
            .take_while(is_attribute)
            .any(|tree| tree.to_string().to_lowercase().contains("gpu"))
    };
    let items = trees.split_inclusive(is_last).filter(is_marked);
    items.map(|item| item.iter().skip_while(is_attribute).cloned().collect()).collect()
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.below(choices.len() as u32) as usize].clone()
}

fn all_trees(tokens: TokenStream) -> Vec<TokenTree> {
    let mut trees = Vec::new();
    for tree in tokens {
        if let TokenTree::Group(group) = &tree {
            trees.extend(all_trees(group.stream()));
        }
        trees.push(tree);
    }
    trees
}

/// Changes the tree that is `place` trees from the start. Most changes swap it for one of its own
/// kind, so that the result still parses and reaches the later stages.
fn mutated(
    tokens: TokenStream,
    place: &mut isize,
    spare: &[TokenTree],
    rng: &mut Rng,
) -> TokenStream {
    let mut out = Vec::new();
    for tree in tokens {
        *place -= 1;
        match (tree, (*place == -1).then(|| rng.below(8))) {
            (TokenTree::Group(group), None) => out.push(
                Group::new(group.delimiter(), mutated(group.stream(), place, spare, rng)).into(),
            ),
            (tree, None) => out.push(tree),
            (_, Some(0)) => {}
            (tree, Some(1)) => out.extend([pick(rng, spare), tree]),
            (_, Some(2)) => out.push(pick(rng, spare)),
            (tree, _) => {
                let alike =
                    spare.iter().filter(|other| discriminant(*other) == discriminant(&tree));
                out.push(pick(rng, &alike.chain([&tree]).collect::<Vec<_>>()).clone());
            }
        }
    }
    out.into_iter().collect()
}
