//! The scheduler, driven by stories: each is a few nodes, what happens to them, and the timeline
//! that must follow. The stories are in `../cases`.

mod driver;
mod story;

use fanout_core::source::{Document, Source};

use self::driver::Driver;

fn tell(story: &str) -> String {
    let story = Document::toml(&Source::new("story", story)).and_then(Document::into_value);
    Driver::new(&story.unwrap()).timeline()
}

macro_rules! stories {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            fanout_testkit::cases::check("core", stringify!($name), tell);
        }
    )*};
}

stories!(order calls faults failures endings budgets pilots);
