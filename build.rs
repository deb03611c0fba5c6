fn main() {
    // `include_dir!` embeds the demo without telling cargo.
    println!("cargo::rerun-if-changed=examples/demo");
}
