//! The C headers that plugins are built with, against the Rust structs that the tracer fills in.

use std::fs;
use std::mem::offset_of;

use hsatap_format::ops::ApiId;
use hsatap_plugin::abi::{self, ApiData};

use crate::support::*;

const INCLUDES: &str = "\
#include <assert.h>
#include <hsatap.h>
#include <hsatap/hip_api.h>
#include <hsatap/hsa_api.h>
#include <hsatap/roctx_api.h>
";

/// These values are promised, so they are written out.
const PROMISED: [(&str, usize); 5] = [
    ("sizeof(hsa_api_data_t)", 440),
    ("HSA_API_ID_NUMBER", 1024),
    ("HSA_API_ID_DISPATCH", 1023),
    ("HSA_API_ID_hsa_queue_create", 7),
    ("HIP_API_ID_hipMalloc", 1309),
];

/// A C file of static assertions.
struct Assertions(String);

impl Assertions {
    fn equal(&mut self, expression: &str, value: usize) {
        self.0 += &format!("static_assert({expression} == {value}, \"\");\n");
    }

    /// The generator's table has the offsets that the tracer's structs are held to as it is compiled.
    fn add_functions(&mut self, has_rccl: bool) {
        let table = fs::read_to_string(project().join("tracer/generated/arguments.txt")).unwrap();
        for line in table
            .lines()
            .filter_map(|line| line.strip_prefix("function "))
        {
            let items: Vec<&str> = line.split(';').collect();
            let [op, params @ .., _result] = &items[..] else {
                panic!("{line}");
            };
            // The headers have only the signature whose op is the function's ID.
            if let Some(id) = ApiId::from_number(op.parse().unwrap())
                && (has_rccl || id.api().name() != "rccl")
            {
                self.add_function(id, params);
            }
        }
    }

    fn add_function(&mut self, id: ApiId, params: &[&str]) {
        let api = id.api().name();
        let function = id.name();
        self.equal(
            &format!("{}_API_ID_{function}", api.to_uppercase()),
            id as usize,
        );
        for param in params {
            let parts: Vec<&str> = param.split(['|', ':']).collect();
            let [name, _spelling, offset, _kind, size, ..] = parts[..] else {
                panic!("{param}");
            };
            let member = format!("args.{function}.{name}");
            let offset = offset_of!(ApiData, args) + offset.parse::<usize>().unwrap();
            self.equal(&format!("offsetof({api}_api_data_t, {member})"), offset);
            self.equal(
                &format!("sizeof((({api}_api_data_t*)0)->{member})"),
                size.parse().unwrap(),
            );
        }
    }

    fn add_structs(&mut self) {
        macro_rules! same_layouts {
            ($($c_name:literal $rust:ty: $($field:ident)*;)*) => {$(
                self.equal(concat!("sizeof(", $c_name, ")"), size_of::<$rust>());
                $(
                    let expression = concat!("offsetof(", $c_name, ", ", stringify!($field), ")");
                    self.equal(expression, offset_of!($rust, $field));
                )*
            )*};
        }
        same_layouts! {
            "hsa_api_data_t" ApiData: correlation_id phase args phase_data;
            "hip_api_data_t" ApiData: correlation_id phase args phase_data;
            "roctx_api_data_t" ApiData: correlation_id phase args phase_data;
            "hsatap_call_t" abi::Call:
                domain function phase correlation_id external_id word data depth signature;
            "hsatap_argument_t" abi::Argument: kind name value value_size has_output output;
            "hsatap_record_t" abi::Record:
                domain correlation_id external_id start_ns end_ns function thread_id result stream
                agent kernel_id queue_id grid workgroup lds scratch source_agent source destination
                bytes;
            "hsatap_event_t" abi::Event: kind id object_id agent address bytes name;
            "hsatap_plugin_t" abi::Plugin: api_version initialize finalize data;
            "hsatap_api_t" abi::Api:
                create_context start_context stop_context add_call_callback add_event_callback
                add_buffer flush_buffer dropped_records push_external_id pop_external_id
                function_name function_id kernel_name iterate_arguments format_call now_ns;
        }
        let result = "offsetof(hsa_api_data_t, hsa_status_t_retval)";
        self.equal(result, offset_of!(ApiData, result));
    }
}

#[test]
fn the_headers_compile_on_every_rocm_with_the_layout_of_the_rust_structs() {
    let flags = "-Wall -Wextra -Werror -fsyntax-only -D__HIP_PLATFORM_AMD__ -Iinclude";
    for stack in [ROCM_5_2, ROCM_6_4, ROCM_7_2] {
        let mut assertions = Assertions(INCLUDES.into());
        let has_rccl = stack == ROCM_7_2;
        if has_rccl {
            assertions.0 += "#include <hsatap/rccl_api.h>\n";
        }
        assertions.add_functions(has_rccl);
        assertions.add_structs();
        for (expression, value) in PROMISED {
            assertions.equal(expression, value);
        }

        let case = Case::new(stack);
        case.hsatap("headers include").ok();
        fs::write(case.path("layout.c"), &assertions.0).unwrap();
        for compiler in ["gcc -std=c11", "g++ -std=c++17 -x c++"] {
            case.run(&format!("{compiler} {flags} layout.c")).ok();
        }
    }
}
