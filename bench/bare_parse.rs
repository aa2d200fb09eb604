//! The floor for the graph's cost: reads and parses every Python file below a folder, and keeps nothing.

fn main() -> anyhow::Result<()> {
    let mut parser = tree_sitter::Parser::new();
    parser.set_language(&tree_sitter_python::LANGUAGE.into())?;
    let (root, mut parsed) = (std::env::args().nth(1).unwrap_or(".".into()), 0);
    for entry in ignore::WalkBuilder::new(root)
        .standard_filters(false)
        .build()
        .flatten()
    {
        if entry
            .path()
            .extension()
            .is_some_and(|extension| extension == "py")
            && entry.path().is_file()
        {
            parsed += usize::from(parser.parse(std::fs::read(entry.path())?, None).is_some());
        }
    }
    println!("{parsed}");
    Ok(())
}
