//! Errors that a browser reports only after the calls that caused them have returned.

use crate::platform::{self, IS_BROWSER};
use std::sync::{Arc, OnceLock};
use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};

/// What the browser will say of some calls. Native drivers have said it already.
#[derive(Clone, Debug, Default)]
pub(super) struct Verdict(Option<Arc<OnceLock<Result<(), String>>>>);

impl Verdict {
    pub fn on<T>(device: &wgpu::Device, calls: impl FnOnce() -> T) -> (T, Verdict) {
        if !IS_BROWSER {
            return (calls(), Verdict(None));
        }
        let scopes = [Validation, Internal, OutOfMemory].map(|kind| device.push_error_scope(kind));
        let (value, verdict) = (calls(), Arc::new(OnceLock::new()));
        let popped = Vec::from_iter(scopes.into_iter().rev().map(|scope| scope.pop()));
        let given = verdict.clone();
        platform::spawn_local(async move {
            let mut first = None;
            for error in popped {
                first = first.or(error.await);
            }
            _ = given.set(first.map_or(Ok(()), |error| Err(error.to_string())));
            platform::stir();
        });
        (value, Verdict(Some(verdict)))
    }

    pub async fn given(&self) -> Result<(), String> {
        let Some(verdict) = &self.0 else { return Ok(()) };
        loop {
            match verdict.get() {
                Some(verdict) => return verdict.clone(),
                None => platform::stirred().await,
            }
        }
    }
}
