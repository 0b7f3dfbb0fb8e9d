#![no_main]

use portbot_model::config::ListFormat;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| portbot_fuzz::list(ListFormat::V8Status, bytes));
