//! MessagePack, with a limit on its nesting.

use serde::de::DeserializeOwned;

/// The deepest nesting that is read. Real documents have five levels.
const DEPTH_LIMIT: usize = 32;

/// Reads the value at the start of some bytes. What follows it is ignored.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, rmp_serde::decode::Error> {
    let mut input = rmp_serde::Deserializer::from_read_ref(bytes);
    input.set_max_depth(DEPTH_LIMIT);
    T::deserialize(&mut input)
}
