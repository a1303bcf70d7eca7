//! The integer ids of the REST API and the dashboard.
//!
//! They derive from names, so they need no store, outlive a lost one, and do not tell how many others there are.

/// JavaScript holds this many bits exactly.
const BITS: u32 = 52;

/// Of a resource: its kind, its namespace and its name.
pub fn public_id(parts: [&str; 3]) -> i64 {
    // FNV-1a, since the standard hasher may change between releases. One more round spreads the last bytes.
    let bytes = parts.into_iter().flat_map(|part| part.bytes().chain([0]));
    let hash =
        bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    ((hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BITS)) as i64
}
