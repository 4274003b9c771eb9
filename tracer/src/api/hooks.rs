//! Hooks: code of ours that runs between a wrapper and the runtime, whether or not the call is
//! recorded. Their parameters have the names and types of the headers.

use std::ops::Deref;

/// The struct of a function's arguments.
pub trait Signature: Copy {
    type Result;

    /// Calls the function behind the wrapper.
    ///
    /// # Safety
    /// The wrapper must be bound, and the arguments must be ones that the function accepts.
    unsafe fn call_real(self) -> Self::Result;
}

/// What [`hook!`] implements for each function.
pub trait HookBody<Args: Signature> {
    fn run(call: HookedCall<Args>) -> Args::Result;
}

/// A hook, ready to be bound.
#[derive(Clone, Copy)]
pub struct Hook {
    pub op: u16,
    pub address: usize,
}

/// A call that the program has made, and that the runtime has not seen yet. It dereferences to its
/// arguments.
pub struct HookedCall<Args>(Args);

impl<Args: Signature> HookedCall<Args> {
    /// # Safety
    /// The function's wrapper must be bound, and have been called with these arguments.
    #[inline(always)]
    pub unsafe fn new(args: Args) -> Self {
        Self(args)
    }

    /// Passes the call on as the program made it.
    #[inline(always)]
    pub fn forward(self) -> Args::Result {
        // SAFETY: the promise of `new`. The program answers for its arguments.
        unsafe { self.0.call_real() }
    }

    /// Passes the call on with other arguments.
    ///
    /// # Safety
    /// They must be as acceptable to the function as the program's were.
    pub unsafe fn forward_changed(mut self, change: impl FnOnce(&mut Args)) -> Args::Result {
        change(&mut self.0);
        self.forward()
    }
}

impl<Args> Deref for HookedCall<Args> {
    type Target = Args;

    #[inline(always)]
    fn deref(&self) -> &Args {
        &self.0
    }
}

/// Gives some functions a hook with the same body, and adds those to a list:
///
/// ```text
/// hook!(hooks, [hsa_signal_load_relaxed, hsa_signal_load_scacquire], |call| call.forward());
/// ```
macro_rules! hook {
    ($hooks:expr, [$($name:ident),+ $(,)?], |$call:ident| $body:expr) => {$({
        use $crate::api::functions::$name::{Args, FUNCTION, hooked};
        use $crate::api::{Hook, HookBody, HookedCall, Signature};

        struct Body;
        impl HookBody<Args> for Body {
            #[inline(always)]
            fn run($call: HookedCall<Args>) -> <Args as Signature>::Result {
                $body
            }
        }
        $hooks.push(Hook {
            op: FUNCTION.op,
            address: hooked::<Body> as *const () as usize,
        });
    })+};
}
pub(crate) use hook;
