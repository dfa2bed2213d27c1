//! The commands of `gpu_do!`.

use super::*;

/// A statement of the classic form.
pub(in crate::syntax::host) enum Classic {
    Load(Path),
    Launch,
    Read(Path),
}

impl Classic {
    /// `None` if `stmt` is not a `gpu_do!`.
    pub fn of(stmt: &Stmt) -> Option<Result<Classic, &syn::Macro>> {
        let Stmt::Macro(syn::StmtMacro { mac: call, .. }) = stmt else { return None };
        let parsed = || {
            let command = call.parse_body::<syn::ExprCall>().ok()?;
            let places: Option<Vec<Path>> = command.args.iter().map(Path::of).collect();
            match (Path::of(&command.func)?.to_string().as_str(), &places?[..]) {
                ("launch", []) => Some(Classic::Launch),
                ("load", [place]) => Some(Classic::Load(place.clone())),
                ("read", [place]) => Some(Classic::Read(place.clone())),
                _ => None,
            }
        };
        (last_name(&call.path) == "gpu_do").then(|| parsed().ok_or(call))
    }
}
