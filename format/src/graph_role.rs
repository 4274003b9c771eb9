//! What each function does to graphs.

use crate::options::glob_matches;

/// What a function does to graphs. Most are named after HIP's own functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum GraphRole {
    Create,
    Destroy,
    Clone,
    AddNode,
    DestroyNode,
    AddEdges,
    RemoveEdges,
    ListNodes,
    GetKernel,
    GetChild,
    SetNode,

    Instantiate,
    Update,
    SetExecutableNode,
    EnableNode,
    DestroyExecutable,

    BeginCapture,
    EndCapture,
    CaptureInfo,
    /// Says which nodes a captured stream's next one waits for.
    SetFrontier,
    RecordEvent,
    WaitForEvent,
    /// Names the stream of the thread's next `hipLaunchByPtr`.
    Configure,
    /// These become a node if their stream is being captured.
    Kernel,
    Transfer,
    OtherWork,
    Launch,
}

/// Patterns of names, with spaces between them. The first that matches gives the role.
const ROLES: &[(GraphRole, &str)] = &[
    (GraphRole::Create, "hipGraphCreate"),
    (GraphRole::Destroy, "hipGraphDestroy"),
    (GraphRole::Clone, "hipGraphClone"),
    (GraphRole::AddNode, "hip*GraphAdd*Node*"),
    (GraphRole::DestroyNode, "hipGraphDestroyNode"),
    (GraphRole::AddEdges, "hipGraphAddDependencies"),
    (GraphRole::RemoveEdges, "hipGraphRemoveDependencies"),
    (GraphRole::ListNodes, "hipGraphGetNodes"),
    (GraphRole::GetKernel, "hipGraphKernelNodeGetParams"),
    (GraphRole::GetChild, "hipGraphChildGraphNodeGetGraph"),
    (GraphRole::Instantiate, "hipGraphInstantiate*"),
    (GraphRole::Update, "hipGraphExecUpdate"),
    (GraphRole::SetExecutableNode, "hip*GraphExec*NodeSetParams*"),
    (GraphRole::SetNode, "hip*Graph*NodeSetParams*"),
    (GraphRole::EnableNode, "hipGraphNodeSetEnabled"),
    (GraphRole::DestroyExecutable, "hipGraphExecDestroy"),
    (GraphRole::BeginCapture, "hipStreamBeginCapture*"),
    (GraphRole::EndCapture, "hipStreamEndCapture"),
    (GraphRole::CaptureInfo, "hipStreamGetCaptureInfo_v2"),
    (GraphRole::SetFrontier, "hipStreamUpdateCaptureDependencies"),
    (GraphRole::RecordEvent, "hipEventRecord*"),
    (GraphRole::WaitForEvent, "hipStreamWaitEvent"),
    (GraphRole::Configure, "hipConfigureCall"),
    (GraphRole::Launch, "hipGraphLaunch"),
    (
        GraphRole::Kernel,
        "hip*Launch*Kernel hip*LaunchKernel?x* hipLaunchKernelGGLImpl hipLaunchByPtr",
    ),
    (
        GraphRole::Transfer,
        "hipMemcpy*Async hipDrvMemcpy*Async hipMemset*Async",
    ),
    (
        GraphRole::OtherWork,
        "hipLaunchHostFunc hipMalloc*Async hipFreeAsync",
    ),
];

/// Whether a name matches one of some patterns, which have spaces between them.
pub fn matches_any(patterns: &str, name: &str) -> bool {
    patterns.split(' ').any(|glob| glob_matches(glob, name))
}

/// The role of the function with this name, if it has one.
pub fn graph_role_of(function: &str) -> Option<GraphRole> {
    let name = function.trim_end_matches("_spt");
    let found = ROLES.iter().find(|(_, globs)| matches_any(globs, name));
    found.map(|(role, _)| *role)
}

impl GraphRole {
    /// Whether it matters only while some stream is being captured.
    #[inline]
    pub fn needs_capture(self) -> bool {
        use GraphRole::*;
        matches!(
            self,
            CaptureInfo
                | SetFrontier
                | RecordEvent
                | WaitForEvent
                | Configure
                | Kernel
                | Transfer
                | OtherWork
                | Launch
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_launch_on_one_stream_can_be_captured() {
        let launches = "hipLaunchKernel_spt hipExtModuleLaunchKernel hipLaunchKernelExC \
            hipDrvLaunchKernelEx hipModuleLaunchCooperativeKernel";
        for name in launches.split(' ') {
            assert_eq!(graph_role_of(name), Some(GraphRole::Kernel), "{name}");
        }
        assert_eq!(graph_role_of("hipExtLaunchMultiKernelMultiDevice"), None);
    }
}
