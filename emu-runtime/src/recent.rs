//! A cache of the few latest entries.

use crate::lock::lock;
use std::collections::VecDeque;
use std::sync::Mutex;

/// Keeps at most `N`.
pub(crate) struct Recent<K, V, const N: usize>(Mutex<VecDeque<(K, V)>>);

impl<K, V, const N: usize> Default for Recent<K, V, N> {
    fn default() -> Self {
        Recent(Mutex::default())
    }
}

impl<K: PartialEq, V: Clone, const N: usize> Recent<K, V, N> {
    pub fn get(&self, key: &K) -> Option<V> {
        lock(&self.0).iter().find(|(known, _)| known == key).map(|(_, value)| value.clone())
    }

    pub fn add(&self, key: K, value: V) {
        let mut all = lock(&self.0);
        all.truncate(N - 1);
        all.push_front((key, value));
    }
}
