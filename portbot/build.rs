fn main() {
    // The demo is embedded in the binary.
    println!("cargo:rerun-if-changed=demo");
}
