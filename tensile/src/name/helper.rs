//! The names of the small kernels around a GEMM's main one.

/// A kernel that runs before or after the main one of a GEMM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Helper {
    /// Sets D to beta times C, for the main kernel to add to.
    BetaOnly,
    /// Prepares a workspace.
    Workspace,
    /// Sums a split-K workspace into D.
    PostGsu,
    /// Sums a bias gradient.
    Reduction,
}

impl Helper {
    /// The helper with this name.
    pub fn parse(symbol: &str) -> Option<Self> {
        let has = |prefix: &str| symbol.split('_').any(|word| word.starts_with(prefix));
        match symbol.split_once('_').unwrap_or((symbol, "")) {
            ("WSFlags", _) => Some(Self::Workspace),
            ("Dijk", _) if has("Reduction") => Some(Self::Reduction),
            // Only a main kernel has the operand A.
            ("Cijk", rest) if rest.starts_with('A') => None,
            ("Cijk", _) if has("PostGSU") => Some(Self::PostGsu),
            ("Cijk", _) if has("GA") => Some(Self::Workspace),
            ("Cijk", _) => Some(Self::BetaOnly),
            _ => None,
        }
    }

    /// Its job, in a short name.
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::BetaOnly => "beta-only",
            Self::Workspace => "workspace",
            Self::PostGsu => "split-K sum",
            Self::Reduction => "bias sum",
        }
    }
}
