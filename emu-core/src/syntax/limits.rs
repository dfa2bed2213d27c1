//! How much the macros take on. syn and Emu both recurse over the syntax, and a stack overflow would
//! end rustc with no message, so depth is measured on the tokens, before anything is parsed.

use super::Errors;
use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree, token_stream};
use quote::ToTokens;

/// The most tokens in what one macro is given, and in one loop or helper.
const MAX_ITEM_TOKENS: usize = 250_000;
const MAX_BODY_TOKENS: usize = 25_000;
/// The most loops and chains in a function, and the most variables from outside in one of them.
pub(super) const MAX_LOOPS: usize = 256;
pub(super) const MAX_CAPTURES: usize = 256;
/// The most expressions and blocks inside each other, in a loop or a helper.
pub(super) const MAX_EXPRESSION_DEPTH: usize = 160;

/// What an operator, a call or an `else` adds to the depth of all that follows in its expression.
const LINK: usize = 1;
/// The same for a bracket, or anything else at which the parser recurses.
const LEVEL: usize = 8;
/// A chain's parts are copied several times, so chains inside each other multiply.
const CHAIN: usize = 32 * LEVEL;
pub(super) const MAX_DEPTH: usize = 128 * LEVEL;

pub(super) const TOO_DEEP: &str = "this is nested too deeply for Emu";
pub(super) const NAME_THE_PARTS: &str =
    "give its parts names with `let`, or move them into functions";

/// The keywords that an expression or a type follows.
const OPENERS: [&str; 10] =
    ["if", "match", "while", "for", "let", "return", "break", "dyn", "impl", "fn"];
/// The others after which an operator is a prefix.
const LEADS: [&str; 7] = ["as", "in", "else", "move", "mut", "const", "ref"];

/// Reports a macro's input if it is too large or too deep.
pub(super) fn check_item(input: &TokenStream, errors: &mut Errors) {
    let (mut open, mut count) = (vec![Reader::new(input.clone(), 0)], 0);
    while let Some(reader) = open.last_mut() {
        let Some(tree) = reader.trees.next() else {
            open.pop();
            continue;
        };
        let depth = reader.read(&tree);
        count += 1;
        let here = || proc_macro2::Ident::new("_", tree.span());
        if depth > MAX_DEPTH {
            return errors.add(here(), TOO_DEEP, NAME_THE_PARTS);
        } else if count > MAX_ITEM_TOKENS {
            let problem = format!(
                "Emu takes an item of at most {MAX_ITEM_TOKENS} tokens, and that ends here"
            );
            return errors.add(here(), problem, "divide it, and declare large tables outside it");
        } else if let TokenTree::Group(group) = tree {
            open.push(Reader::new(group.stream(), depth));
        }
    }
}

/// Whether the `body` of a loop or helper is small enough. If not, the error is at `head`.
pub(super) fn check_body(head: impl ToTokens, body: impl ToTokens, errors: &mut Errors) -> bool {
    fn count(tokens: TokenStream) -> usize {
        let inside = |tree| if let TokenTree::Group(own) = tree { count(own.stream()) } else { 0 };
        tokens.into_iter().map(|tree| 1 + inside(tree)).sum()
    }
    let fits = count(body.into_token_stream()) <= MAX_BODY_TOKENS;
    if !fits {
        errors.add(
            head,
            format!("this has over {MAX_BODY_TOKENS} tokens, the most that Emu takes in one loop or `#[gpu_fn]`"),
            "move parts into `#[gpu_fn]` functions, and tables into a `const` outside",
        );
    }
    fits
}

/// Keeps a bound on the depth of the syntax tree, while it goes through the tokens of one group.
struct Reader {
    trees: token_stream::IntoIter,
    /// That of the group.
    base: usize,
    own: Statement,
}

/// What has been read of a statement, an arm or an element of a list.
#[derive(Default)]
struct Statement {
    depth: usize,
    /// The depth at its first `if`, and one more for each `else` since.
    choice: Option<usize>,
    /// The unary operators of the current operand.
    prefixes: usize,
    /// The `<`s that may be open, and whether a closure's parameters may be.
    angles: usize,
    is_in_bars: bool,
    last: Last,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Last {
    /// An operand is yet to come.
    #[default]
    Lead,
    Operand,
    Braces,
    Else,
    /// `#`, `gpu` or `gpu!`.
    Hash,
    Chain,
    /// A character of a binary operator that has more, and how many there have been.
    Joint(char, usize),
}

impl Reader {
    fn new(tokens: TokenStream, base: usize) -> Reader {
        Reader { trees: tokens.into_iter(), base, own: Statement::default() }
    }

    /// The depth at `tree`, or inside it.
    fn read(&mut self, tree: &TokenTree) -> usize {
        let (own, mut inside) = (&mut self.own, 0);
        match tree {
            TokenTree::Group(_) if own.last == Last::Hash => {
                (inside, own.last) = (LEVEL, Last::Lead)
            }
            TokenTree::Group(group) => {
                inside = if own.last == Last::Chain { CHAIN } else { LEVEL };
                own.depth += LINK;
                let is_block = group.delimiter() == Delimiter::Brace;
                own.last = if is_block { Last::Braces } else { Last::Operand };
            }
            TokenTree::Ident(word) => own.word(&word.to_string()),
            TokenTree::Literal(_) => own.word(""),
            TokenTree::Punct(mark) => own.mark(mark.as_char(), mark.spacing()),
        }
        self.base + own.depth + (own.prefixes + own.angles) * LEVEL + inside
    }
}

impl Statement {
    fn word(&mut self, word: &str) {
        if self.last == Last::Braces && !LEADS.contains(&word) {
            *self = Statement::default();
        }
        let is_opener = OPENERS.contains(&word);
        match (word, self.last, self.choice) {
            ("if", Last::Else, Some(depth)) => {
                (self.depth, self.choice) = (depth + LINK, Some(depth + LINK));
                (self.prefixes, self.angles) = (0, 0);
            }
            _ if is_opener => {
                self.depth += LEVEL;
                self.choice = (word == "if").then_some(self.depth).or(self.choice);
            }
            ("as", ..) => self.depth += LINK,
            _ => {}
        }
        self.last = match word {
            "else" => Last::Else,
            "gpu" => Last::Chain,
            _ if is_opener || LEADS.contains(&word) => Last::Lead,
            _ => Last::Operand,
        };
    }

    fn mark(&mut self, mark: char, spacing: Spacing) {
        let last = std::mem::take(&mut self.last);
        let mut length = 0;
        match (mark, last) {
            (';', _) | ('>', Last::Joint('=', 1)) => *self = Statement::default(),
            (',', _) if self.angles == 0 && !self.is_in_bars => *self = Statement::default(),
            ('!', Last::Hash | Last::Chain) => self.last = last,
            ('#', _) => {
                if last == Last::Braces {
                    *self = Statement::default();
                }
                self.last = Last::Hash;
            }
            (',' | ':' | '\'', _) => {}
            ('>', Last::Joint('-', 1)) => self.depth += LEVEL,
            ('>', _) if self.angles > 0 => {
                (self.angles, self.last) = (self.angles - 1, Last::Operand)
            }
            ('|', _) if self.is_in_bars => self.is_in_bars = false,
            // The rest of an operator such as `&&` or `<<=`, neither of which a type can have.
            (_, Last::Joint(first, earlier @ ..3)) if mark == first || mark == '=' => {
                match first {
                    '&' | '|' => self.angles = 0,
                    '<' => self.angles = self.angles.saturating_sub(1),
                    _ => {}
                }
                length = earlier + 1;
            }
            ('<', _) => (self.angles, length) = (self.angles + 1, 1),
            ('?', _) => (self.depth, self.last) = (self.depth + LINK, Last::Operand),
            (_, Last::Operand | Last::Braces | Last::Chain) => {
                self.prefixes *= usize::from(mark == '.');
                (self.depth, length) = (self.depth + LINK, 1);
            }
            ('-' | '!' | '*' | '&', _) => self.prefixes += 1,
            _ => (self.depth, self.is_in_bars) = (self.depth + LEVEL, mark == '|'),
        }
        // The parser recurses at an assignment, but with little on its stack.
        self.depth += if mark == '=' && spacing == Spacing::Alone { LEVEL / 2 } else { 0 };
        if length > 0 && spacing == Spacing::Joint {
            self.last = Last::Joint(mark, length);
        }
    }
}
