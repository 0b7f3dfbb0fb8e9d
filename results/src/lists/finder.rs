//! Decides which files of a repository are lists, and which folders can contain one.

use globset::{GlobBuilder, GlobMatcher};
use portbot_model::config::ListConfig;

/// The globs of every `[[lists]]` table. Paths are relative to the repository's root, with `/` between folders.
#[derive(Debug, Clone)]
pub struct ListFinder {
    globs: Vec<FileGlob>,
}

#[derive(Debug, Clone)]
struct FileGlob {
    config: ListConfig,
    whole: GlobMatcher,
    /// The plain text that every match ends with.
    ending: String,
    /// A matcher for each leading folder of the glob, up to the first whose depth can vary.
    folders: Vec<GlobMatcher>,
    /// Whether a match can lie at any depth below `folders`.
    open: bool,
}

fn matcher(glob: &str) -> Result<GlobMatcher, globset::Error> {
    Ok(GlobBuilder::new(glob).literal_separator(true).build()?.compile_matcher())
}

impl ListFinder {
    pub fn new(configs: &[ListConfig]) -> Result<Self, globset::Error> {
        let globs = configs.iter().flat_map(|config| config.files.iter().map(move |glob| (config, glob)));
        let globs = globs.map(|(config, glob)| {
            let glob = glob.trim_start_matches("./");
            let parts: Vec<&str> = glob.split('/').collect();
            let folders = &parts[..parts.len() - 1];
            // Stop at a part that is not a valid glob by itself, which happens when braces contain a slash.
            let fixed: Vec<_> =
                folders.iter().take_while(|part| !part.contains("**")).map_while(|part| matcher(part).ok()).collect();
            Ok(FileGlob {
                config: config.clone(),
                whole: matcher(glob)?,
                ending: glob.rsplit(['*', '?', '}', ']', '\\', '/']).next().unwrap_or_default().to_owned(),
                open: fixed.len() < folders.len() || glob.ends_with("**"),
                folders: fixed,
            })
        });
        Ok(Self { globs: globs.collect::<Result<_, _>>()? })
    }

    /// The table that makes this file a list, if one does.
    pub fn config_of(&self, path: &str) -> Option<&ListConfig> {
        self.globs
            .iter()
            .find(|glob| path.ends_with(&glob.ending) && glob.whole.is_match(path))
            .map(|glob| &glob.config)
    }

    /// Whether a list could lie in or below this folder.
    pub fn may_hold(&self, folder: &str) -> bool {
        let parts = || folder.split('/').filter(|part| !part.is_empty());
        self.globs.iter().any(|glob| {
            (glob.open || parts().count() <= glob.folders.len())
                && parts().zip(&glob.folders).all(|(part, matcher)| matcher.is_match(part))
        })
    }
}
