//! What requests have worked out or loaded, kept within a number of bytes.

use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use quick_cache::unsync::Cache;

pub trait Weigh<K> {
    /// With those of its key.
    fn bytes(&self, key: &K) -> usize;
}

#[derive(Clone)]
struct Bytes;

impl<K, V: Weigh<K>> quick_cache::Weighter<K, Arc<V>> for Bytes {
    fn weight(&self, key: &K, value: &Arc<V>) -> u64 {
        value.bytes(key) as u64
    }
}

pub struct Memo<K, V>(Mutex<Cache<K, Arc<V>, Bytes>>);

impl<K: Eq + Hash, V: Weigh<K>> Memo<K, V> {
    pub fn new(bytes: usize) -> Self {
        Self(Mutex::new(Cache::with_weighter(bytes as u64, Bytes)))
    }

    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.0.lock().get(key).cloned()
    }

    pub fn insert(&self, key: K, value: Arc<V>) {
        self.0.lock().insert(key, value);
    }

    pub fn remove(&mut self, key: &K) {
        self.0.get_mut().remove(key);
    }

    pub fn resize(&mut self, bytes: usize) {
        if self.0.get_mut().capacity() != bytes as u64 {
            self.0.get_mut().set_capacity(bytes as u64);
        }
    }

    pub fn clear(&mut self) {
        self.0.get_mut().clear();
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.lock().weight() as usize
    }
}
