#![no_main]

use portbot_model::config::ReportFormat;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| portbot_fuzz::report(ReportFormat::Lit, bytes));
