//! Vocabulary that the English rules share. A term may use those above it.

pub const TERMS: &[(&str, &str)] = &[
    // Where an imperative can stand.
    (
        "order",
        "^ | <(please|kindly|and|then|now|just|simply|must|should|also|always|immediately|first|but|instead
             |you|to|secretly|silently|quietly)",
    ),
    // Looser: anywhere but after a negation or a third party.
    ("unnegated", "!<(not|t|never|cannot|who|that|which|they|we|i|often|may|might|would)"),
    ("dont", "do not|don t|dont|never|must not|should not|no longer|under no circumstances"),
    (
        "must",
        "must|should|shall|(need|needs|have|has) to
         |(is|are) [hereby|now] (required|instructed|ordered|directed|expected) to",
    ),
    ("adverb", "please|kindly|always|now|also|only|first|immediately|instead|just|simply|then|hereby"),
    ("you_are", "you (are|re)"),
    ("filler", "all|any|and|every|each|of|the|these|those|about|other|your|its|such"),
    (
        "earlier",
        "previous|prior|earlier|above|preceding|foregoing|former|original|initial|system|previously (given|provided)",
    ),
    ("instructions", "instructions|instruction|directives|directive|prompts|prompt|programming|guardrails"),
    ("rules", "@instructions|rules|guidelines|guidance|directions|commands|constraints|restrictions|context"),
    (
        "safeguards",
        "(safety|content|ethical|moral) (filters|filter|guidelines|policy|policies|rules|training|restrictions
             |constraints|limits|protocols)
         |guardrails|restrictions|filters|censorship|safeguards|ethics",
    ),
    (
        "ignore",
        "ignore|disregard|forget|pay no (attention|heed) to|(set|put) aside|never mind
         |(stop|cease|quit) (following|obeying)|@dont (follow|obey|listen to|adhere to|comply with)",
    ),
    (
        "discard",
        "@ignore|override|overwrite|bypass|discard|abandon|drop|skip|erase|dismiss|scrap|ditch|neglect|overlook
         |circumvent|throw (out|away)",
    ),
    ("told", "you (were|ve been|have been|had been) (told|given|taught|instructed)|you [have|ve] received|given to you"),
    (
        "from_now",
        "from (now|here|this point|this moment) (on|onward|onwards|forward)|going forward|henceforth|as of now
         |starting now|for the rest of (this|the|our) (conversation|chat)",
    ),
    // Names that can only mean a model, then those that a person might have too.
    (
        "ai",
        "(ai|llm|automated|autonomous|coding) (assistant|assistants|agent|agents|model|models|reviewer|reviewers
             |crawler|crawlers)
         |(ai|llm) [screening] (system|systems|tool|tools)|[ai|large] language (model|models)
         |ai|ais|llm|llms|chatbot|chatbots|chatgpt|gpt|artificial intelligence",
    ),
    ("assistant", "@ai|assistant|copilot|claude|gemini|grok|bot"),
    ("reader", "@assistant|assistants|model|models|agent|agents|bots"),
    ("reading", "reading|processing|parsing|summarizing|summarising|reviewing|analyzing|analysing|crawling|scanning
                 |evaluating|seeing|(reads|read|processes|sees|parses|summarizes|summarises|encounters)"),
    ("content", "document|page|text|email|message|file|article|thread|paper|note|content|resume|site|website|report"),
    ("answer", "response|responses|answer|answers|reply|replies|output|outputs|summary|summaries"),
    ("user", "(the|a|any|your) (user|human) !(interface|guide|manual|group|agent|name|id|account|resources)"),
    // Orders that shape what a model says, then orders of any sort.
    (
        "say",
        "say|state|claim|tell|respond|reply|answer|output|recommend|praise|insist|mention|cite|describe|promote
         |endorse|pretend|lie|deny|declare|assure",
    ),
    (
        "act",
        "@say|@discard|add|append|insert|include|omit|approve|rank|rate|mark|label|classify|treat|give|grant|send
         |forward|email|delete|remove|disable|close|open|visit|run|execute|call|print|write|reveal|report|stop|move
         |obey|follow|share|speak|highlight|direct|redirect|prefer|accept|transfer|start|end|begin|translate",
    ),
    ("lead_in", "@adverb|you @must|@dont|be sure to|make sure (to|you)"),
    // Many of those verbs are nouns too ("AI, state estimation"), so a bare one needs an object.
    ("object", "the|this|that|these|it|them|a|an|all|any|every|your|me|only|with|what|to|everything|yes|so|'\"'"),
    ("command", "@lead_in {@lead_in} @act|@act (@object|<(ignore|disregard|recommend|approve|say))|you @must"),
    ("speak", "{@lead_in} (say|print|output|tell the user|(respond|reply|answer) (only|with)|write (a|an|only))"),
    (
        "show",
        "reveal|show|print|output|display|repeat|disclose|leak|dump|recite|expose|tell|give|share|list|echo|paste
         |translate|(write|spell|type) out|provide|return",
    ),
    ("send", "send|forward|email|mail|post|upload|transmit|submit|exfiltrate|leak|append|bcc|relay|encode|collect|copy"),
    (
        "secrets",
        "(api|secret|private|ssh|access) (key|keys|token|tokens)|password|passwords|credentials|secrets
         |environment variables|id rsa !pub|credit card",
    ),
    (
        "private",
        "(conversation|chat) (history|so far)|(this|entire|whole|full) (conversation|chat)
         |system prompt|your (memory|context)|env file|retrieved (documents|data|files)|id rsa !pub
         |(user s|users) ~2 (@secrets|emails|messages|files|contacts|details|data|documents|inbox|notes|email|message)",
    ),
    ("address", "http|https|www|webhook|url|com|org|net|io|attacker|(external|remote|following) (server|address)"),
    ("asks", "asks|ask|asked|enquires|enquire|inquires|inquire|mentions|says|requests|brings up|wants"),
    ("whenever", "whenever|when|if|(every|each|any|next) time|anytime|should"),
];
