//! The kinds of character that a tokenizer treats differently.

use std::sync::LazyLock;

/// The 400 Chinese characters that `o200k_base` most often joins with a neighbour.
const JOINING_HAN: &str = "\
    一万三上下不专世业东个中丰为主久么之乐了争事二于五亚交产京人今介代以们件价任伊优\
    会传位体何作例保信值做偷元先免入全公六关其内册准出分划创利到制前力加务动包化北区\
    十午单南博去县参友双发取口另可台号司合同名后吗告员和品哪商四回因国图在地场址型城\
    基堂备复外多夜大天奇奖女好如委娱婷子字学安官定宝实客家容对导小少展属工市布常平年\
    广庆应度建开式当录彩影律得微心快态怎性总息情意成我户所手技投报拍招持指据接推提播\
    改放政教数整文料新方无日时明易星是更最月有服期本机来极果查标样格次欧正此比民水求\
    江河法注洲活测海消港游源澳点無然片版牌物特狠玩环现球理生用申电男登百的目直相看真\
    知码确碰示社神票福科程空站竞第算管米类精系级线组经结统综编网置美老者联肖育能自至\
    色营行表西要观规视解计认讯记论设证评话说请财责购费资赌赛赢超足路车软载输过运近返\
    这进送选通速道那部都里重量金钱银长门间际限院集霸青面韩页预领频题首香马验骗高黄龙";
const FIRST_HAN: char = '\u{4e00}';
const LAST_HAN: char = '\u{9fff}';

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Class {
    Lower,
    Upper,
    Digit,
    Space,
    /// Also what a text begins after.
    #[default]
    Newline,
    Punctuation,
    /// A Latin letter outside ASCII.
    Accented,
    /// Greek, Cyrillic, Hebrew and Arabic.
    Alphabet,
    /// The scripts of India, and Thai.
    Indic,
    Kana,
    Hangul,
    JoiningHan,
    OtherHan,
    Symbol,
    /// Emoji and rare scripts, which take four bytes.
    Supplementary,
}

impl Class {
    #[inline]
    pub fn of(c: char) -> Self {
        match c {
            'a'..='z' => Self::Lower,
            ' ' | '\t' => Self::Space,
            'A'..='Z' => Self::Upper,
            '0'..='9' => Self::Digit,
            '\n' | '\r' => Self::Newline,
            _ if c.is_ascii() => Self::Punctuation,
            '\u{c0}'..='\u{24f}' | '\u{1e00}'..='\u{1eff}' => Self::Accented,
            '\u{370}'..='\u{6ff}' => Self::Alphabet,
            '\u{900}'..='\u{e7f}' => Self::Indic,
            '\u{3040}'..='\u{30ff}' => Self::Kana,
            '\u{ac00}'..='\u{d7af}' => Self::Hangul,
            FIRST_HAN..=LAST_HAN if joins(c) => Self::JoiningHan,
            FIRST_HAN..=LAST_HAN => Self::OtherHan,
            '\u{10000}'.. => Self::Supplementary,
            _ => Self::Symbol,
        }
    }
}

fn joins(han: char) -> bool {
    static TABLE: LazyLock<Vec<bool>> = LazyLock::new(|| {
        let mut table = vec![false; LAST_HAN as usize + 1];
        JOINING_HAN.chars().for_each(|han| table[han as usize] = true);
        table
    });
    TABLE[han as usize]
}
