//! The kernel's driver, and the GPUs that it lists.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};

use super::report::Report;

const TOPIC: &str = "gpu";
const DRIVER: &str = "/dev/kfd";
const NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";
const NODE_LIMIT: u32 = 1024;
const DOCKER_FLAGS: &str = "--device=/dev/kfd --device=/dev/dri";
const SELECTORS: [&str; 4] = [
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
];

struct Gpu {
    target: String,
    address: String,
    render_node: String,
}

impl Gpu {
    /// Reads a node's lines of `NAME NUMBER`. A CPU gives `None`.
    fn from_properties(text: &str) -> Option<Self> {
        let pairs = text.lines().filter_map(|line| line.split_once(' '));
        let properties: HashMap<&str, &str> = pairs.collect();
        let number = |name: &str| properties.get(name)?.trim().parse::<u32>().ok();
        if number("simd_count")? == 0 {
            return None;
        }

        let target = match number("gfx_target_version") {
            None | Some(0) => "a GPU".into(),
            Some(version) => {
                let major = version / 10_000;
                format!("gfx{major}{:x}{:x}", version / 100 % 100, version % 100)
            }
        };
        let domain = number("domain").unwrap_or(0);
        let location = number("location_id")?;
        let bus = location >> 8;
        let device = (location >> 3) & 0x1f;
        Some(Self {
            target,
            address: format!("{domain:04x}:{bus:02x}:{device:02x}.{}", location & 7),
            render_node: format!("/dev/dri/renderD{}", number("drm_render_minor")?),
        })
    }
}

fn listed_gpus() -> Vec<Gpu> {
    let mut gpus = Vec::new();
    for node in 0..NODE_LIMIT {
        match fs::read_to_string(format!("{NODES}/{node}/properties")) {
            Ok(text) => gpus.extend(Gpu::from_properties(&text)),
            // A container may not read the nodes of the GPUs that it was not given.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
            Err(_) => break,
        }
    }
    gpus
}

fn open_device(path: &str) -> io::Result<File> {
    File::options().read(true).write(true).open(path)
}

fn advice_for(error: &io::Error) -> String {
    if error.kind() == ErrorKind::PermissionDenied {
        return "Join the groups that own /dev/kfd and /dev/dri/renderD*, usually render and video."
            .into();
    }
    format!(
        "Load the amdgpu driver, or start the container with {DOCKER_FLAGS}. With no GPU, use \
         `hsatap record --virtual-gpu`."
    )
}

pub fn examine(report: &mut Report) {
    if let Err(error) = open_device(DRIVER) {
        let text = format!("{DRIVER} cannot be opened: {error}");
        return report.problem(TOPIC, text, advice_for(&error));
    }

    let mut has_usable_gpu = false;
    let mut last_error = io::Error::from(ErrorKind::NotFound);
    for gpu in listed_gpus() {
        let name = format!("{} at {}", gpu.target, gpu.address);
        match open_device(&gpu.render_node) {
            Ok(_) => {
                has_usable_gpu = true;
                report.found(TOPIC, name);
            }
            Err(error) => {
                let node = &gpu.render_node;
                report.found(TOPIC, format!("{name} is out of reach: {node}: {error}"));
                last_error = error;
            }
        }
    }
    if !has_usable_gpu {
        report.problem(TOPIC, "no GPU can be used", advice_for(&last_error));
    }
    for name in SELECTORS {
        if let Some(value) = std::env::var_os(name) {
            let value = value.display();
            report.found(TOPIC, format!("{name}={value} chooses among them"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_gives_its_target_and_address_unless_it_is_a_cpu() {
        let text = "simd_count 416\ngfx_target_version 90010\nlocation_id 49417\ndomain 2\n\
                    drm_render_minor 129\n";
        let gpu = Gpu::from_properties(text).unwrap();
        assert_eq!(gpu.target, "gfx90a");
        assert_eq!(gpu.address, "0002:c1:01.1");
        assert_eq!(gpu.render_node, "/dev/dri/renderD129");
        assert!(Gpu::from_properties(&text.replace("416", "0")).is_none());
    }
}
