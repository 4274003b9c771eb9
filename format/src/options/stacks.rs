//! The value of `HSATAP_STACKS`.

use super::parse_switch;

/// Which frames a call stack has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StackFrames {
    /// Native frames and Python's, in the order in which they called each other.
    All,
    /// Only Python's, which cost far less.
    Python,
}

impl StackFrames {
    /// Parses `python`, `all` or a switch. A switch that is off gives `None`.
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        match text.trim().to_lowercase().as_str() {
            "python" => Ok(Some(Self::Python)),
            "all" => Ok(Some(Self::All)),
            switch => match parse_switch(switch) {
                Ok(is_on) => Ok(is_on.then_some(Self::All)),
                Err(_) => Err(format!("`{text}` is not one of all, python, 1, 0")),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_means_all_frames_or_none() {
        assert_eq!(StackFrames::parse("1"), Ok(Some(StackFrames::All)));
        assert_eq!(StackFrames::parse("off"), Ok(None));
        assert_eq!(StackFrames::parse("Python"), Ok(Some(StackFrames::Python)));
        assert!(StackFrames::parse("java").is_err());
    }
}
