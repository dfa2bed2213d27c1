pub(crate) fn raise_pending() {}
