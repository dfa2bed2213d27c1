//! Thread-local settings that last for one closure.

use crate::shortcut;
use std::cell::RefCell;
use std::thread::LocalKey;

/// Runs `work` with `value` in `key`, and puts the old value back even if it panics.
pub(crate) fn with<V, T>(
    key: &'static LocalKey<RefCell<V>>,
    value: V,
    work: impl FnOnce() -> T,
) -> T {
    struct Swap<V: 'static>(&'static LocalKey<RefCell<V>>, RefCell<V>);

    impl<V> Drop for Swap<V> {
        fn drop(&mut self) {
            self.0.with(|slot| slot.swap(&self.1));
            shortcut::close();
        }
    }

    let _restore = Swap(key, RefCell::new(key.replace(value)));
    shortcut::close();
    work()
}
