//! How tasks tell each other what they have defined, before any of them declares a field.

use couplet::{Component, Error, Result};
use serde::{Serialize, de::DeserializeOwned};

/// [`Component::all_gather`] for values: everybody's, by component in the order given and by rank.
pub fn gather<T: DeserializeOwned>(
    task: &mut Component,
    among: &[String],
    own: &impl Serialize,
) -> Result<Vec<T>> {
    let garbled = |cause| Error::io("pass definitions between tasks", cause);
    let among = Vec::from_iter(among.iter().map(String::as_str));
    let messages = task.all_gather(&among, &postcard::to_stdvec(own).map_err(garbled)?)?;
    let read = |message: Vec<u8>| postcard::from_bytes(&message).map_err(garbled);
    messages.into_iter().map(read).collect()
}
