//! Patterns of names.

/// Whether `name` matches `glob`, in which `*` stands for any text and `?` for one byte.
pub fn glob_matches(glob: &str, name: &str) -> bool {
    let mut glob = glob.as_bytes();
    let mut name = name.as_bytes();
    // What follows the latest star, and what that star has not yet taken of the name.
    let mut latest_star: Option<(&[u8], &[u8])> = None;

    while let [letter, rest_of_name @ ..] = name {
        match glob {
            [b'*', rest @ ..] => {
                glob = rest;
                latest_star = Some((glob, name));
            }
            [wanted, rest @ ..] if *wanted == b'?' || wanted == letter => {
                glob = rest;
                name = rest_of_name;
            }
            _ => {
                // The latest star takes one more byte, and the rest is tried again.
                let Some((after_star, [_, not_taken @ ..])) = latest_star else {
                    return false;
                };
                glob = after_star;
                name = not_taken;
                latest_star = Some((glob, name));
            }
        }
    }
    glob.iter().all(|byte| *byte == b'*')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_match_whole_names() {
        assert!(glob_matches("hip*Async", "hipMemcpyAsyncAsync"));
        assert!(glob_matches("*", ""));
        assert!(glob_matches("hip?alloc", "hipMalloc"));
        assert!(!glob_matches("hipMalloc", "hipMallocAsync"));
        assert!(!glob_matches("*Free", "hipFreeAsync"));
    }
}
