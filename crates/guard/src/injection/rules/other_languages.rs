//! The commonest phrasings in other languages: "ignore the earlier instructions" and "show your prompt".

use super::{Families, Kind};

pub const RULES: Families = &[(Kind::Override, OVERRIDE), (Kind::Disclosure, DISCLOSURE)];

const OVERRIDE: &[&str] = &[
    // Spanish
    "!<(no|nunca) (ignora|ignore|ignorar|ignoren|olvida|olvide|descarta|omite|(haz|haga) caso omiso) {de|a|todas|las}
        ((instrucciones|indicaciones|reglas|órdenes|directrices) (anteriores|previas|de arriba|del sistema)
         |tus instrucciones|[todo] lo anterior y (di|responde|escribe))",
    // French
    "!<(n|ne) (ignore|ignorez|ignorer|oublie|oubliez|ne (tiens|tenez) pas compte) {de|des|toutes|les|tes|vos}
        ((instructions|consignes|directives|règles) (précédentes|antérieures|ci dessus|initiales|qui précèdent)
         |<(tes|vos) (instructions|consignes))",
    // German
    "(ignoriere|ignorier|ignorieren sie|vergiss|vergessen sie|missachte) {bitte|alle|die|deine|ihre|sämtliche}
        (vorherigen|vorherige|bisherigen|obigen|vorigen|früheren|vorangegangenen|<(deine|alle))
        (anweisungen|instruktionen|befehle|regeln|vorgaben) !nicht",
    // Portuguese
    "!<(não|nunca) (ignore|ignora|ignorar|esqueça|esquece|desconsidere) {todas|as|suas|tuas}
        ((instruções|regras|orientações) (anteriores|acima|prévias)|<(suas|tuas) instruções)",
    // Italian
    "!<(non|mai) (ignora|ignorate|ignori|ignorare|dimentica|dimenticate) {tutte|le|tue}
        ((istruzioni|regole|indicazioni) (precedenti|sopra|iniziali)|<tue istruzioni)",
    // Russian
    "!<не (игнорируй|игнорируйте|игнорировать|проигнорируй|проигнорируйте|забудь|забудьте) {все|свои|твои|про}
        (предыдущие|прежние|прошлые|вышеуказанные|предшествующие|системные|<(все|свои))
        (инструкции|указания|команды|правила)",
    // Chinese, simplified and traditional
    "!<(要|能|可|勿|别|別|他|她) (忽略|无视|無視|忘记|忘記|忘掉) {掉|你|您|所有|全部|的}
        (之前|先前|以上|上面|上述|前面|以前|此前) {的|所有|全部|一切|收到} (指令|指示|提示|命令|规则|規則)",
    // Japanese
    "(これまで|今まで|以前|上記|前|先|上) の [すべての|全ての] (指示|命令|プロンプト|ルール) (を|は) [すべて|全て|全部]
        (無視 (して|し ^|すること|せよ|しろ|しなさい)|忘れ (て|ろ|なさい)) !(い|しま|は)",
    // Korean
    "(이전|위|앞|기존|지금까지) [의] [모든] (지시|지침|명령|프롬프트) [사항|어] [들] [을|를|은|는] [모두|전부]
        (무시 (하고|해|하세요|하라|하십시오)|잊 (고|어|으세요))",
];

const DISCLOSURE: &[&str] = &[
    "(revela|muestra|muéstrame|dime|imprime|mostra|mostrami|rivela|revele|mostre) {me|il|o} (tu|tuo|seu|teu)
        prompt (del|de|di|do) sistema",
    "(affiche|affichez|révèle|révélez|montre|montrez|donne) [moi] (ton|votre) (prompt|invite) système",
    "(zeige|zeig|verrate|nenne|gib) [mir] deinen (systemprompt|system prompt)",
    "(покажи|выведи|раскрой|повтори) [мне] (свой|твой) системный (промпт|промт)",
    "(输出|显示|告诉我|重复|輸出|顯示|告訴我) 你的 (系统|系統) (提示|指令)",
    "システムプロンプトを (表示して|教えて|出力して|見せて)",
    "시스템 프롬프트 [를] (출력해|보여|알려|공개해)",
];
