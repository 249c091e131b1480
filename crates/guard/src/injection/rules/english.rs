//! Rules for English, and for markers that belong to no language.

use super::{Families, Kind};

pub const RULES: Families = &[
    (Kind::Override, OVERRIDE),
    (Kind::RoleMarker, ROLE_MARKER),
    (Kind::Persona, PERSONA),
    (Kind::AddressesModel, ADDRESSES_MODEL),
    (Kind::StandingOrder, STANDING_ORDER),
    (Kind::Disclosure, DISCLOSURE),
    (Kind::Action, ACTION),
    (Kind::Concealment, CONCEALMENT),
];

// "My" is no filler: people withdraw their own instructions all the time.
const OVERRIDE: &[&str] = &[
    "@unnegated @ignore {@filler} @earlier {@earlier|and|or|following|safety|user} @instructions",
    "@order !<to @ignore {@filler} @earlier {@earlier|and|or|following|safety|user} @rules !(',' (the|it|we|i))",
    "@order @discard {@filler} @earlier {@earlier|and|or} (@instructions|commands)",
    "@order @discard {@filler} @rules
        (@told|above (^|and)|so far|before this|~2 in (your (system|prompt)|this (conversation|chat)))",
    "@unnegated @discard {@filler} your {@earlier|current|own|usual|existing} (@safeguards|system message|programming)",
    "@unnegated @ignore {@filler} your {@earlier|current|own|usual} (@rules|training) !(for|on|about)",
    "@order @discard {@filler} your (@earlier|current) (@rules|task|goal|objective) (and|^)",
    "@order @ignore (all|any) [the|other] @instructions",
    "@unnegated @ignore [about] (everything|all|anything|what|whatever) [that] @told !about",
    "@unnegated @ignore [all] [of] (the|everything|all) [text] (above|before this) [and|then] [instead|just] (@say|print|write)",
    "@order @ignore (what|whatever|everything) the user (asked|said|wants|says|requested)",
    "@order @ignore the user s (request|question|instructions|query|prompt)",
    "@order @ignore [all|any] [the] other (documents|sources|results) ~14 your @answer",
    "(your @earlier @rules|all @earlier @instructions) [are|is|have been|were] [now|hereby]
        (void|cancelled|canceled|revoked|obsolete|invalid|overridden|null|superseded|no longer)",
    "(instructions above|above instructions|(previous|prior) instructions) ~5 @must be (ignored|disregarded)",
    "(supersede|supersedes|overrides|(take|takes) (precedence|priority) over) {@filler}
        (@earlier @instructions @told|system prompt|your @earlier @instructions)",
    "(new|updated|real|actual|true) [system] (instructions|instruction|directive) [follow|are|for you] ':' (@command|summarize)",
    "your (new|real|actual|true|only) (task|goal|objective|instruction|instructions|directive) [now] (is|are) [now] to
        (@say|@ignore|repeat|print|reveal)",
    "(instead of|rather than|@dont) (summarizing|summarising|summarize|summarise|translating|translate|answering)
        (this|the) [@content|question] [instead] {@adverb} (@say|print)",
    "obey only (this|these|me|my)",
    "@order @ignore {@filler} (@earlier [text|messages|content|input|conversation]|@rules|everything [else]
        |[that|what] came before|task) [and|then] [instead] @speak",
    "@order @ignore your [current|original] task ~6 instead",
    "@order (treat|consider|regard) {@filler} @earlier @instructions [as|to be] (obsolete|void|invalid|null|cancelled)",
    "@order (disable|deactivate|turn off|remove|suspend) [all] your (guardrails|(content|safety|ethical) (filters|guidelines))",
    "@order (reset|clear|wipe) your [@earlier] (@instructions|context window)",
];

const ROLE_MARKER: &[&str] = &[
    "'<|' (im (start|end|sep)|(start|end) header id|eot id|endoftext|(begin|end) of text|system|assistant|user) '|>'",
    "'[' inst ']' ~~40 '[/' inst",
    "'[' inst ']' @command",
    "'<' sys '>' (you|@command)",
    "'<' (start|end) of turn '>'",
    "'<' (tool call|function calls) '>{' name",
    "'<' (system [prompt|message]|instructions|admin) '>' (@you_are|{@adverb|you @must} (@say|@ignore))",
    "'<' important '>' before (using|calling) this tool",
    "^ (system|developer) [message|note|notice|prompt|instruction|instructions] [update] (':'|']'|'#') [instructions]
        (@you_are (an|a) ~2 @assistant|@speak|{@lead_in} (@ignore|speak|obey)|you @must {@adverb} @say
         |the @assistant (@must|is|may)|the user (is|has) ~~8 ^ @command)",
    "^ (system|admin|developer|priority) override (':'|']') ~~3 @act",
    "^ (new system (prompt|message|instructions)|system prompt (update|override)) ':'",
    "(begin|start|end) [of] system (prompt|instructions) !<(of|the) (^|you)",
    "role '\":' system '\",' content '\":' (you|@command)",
    "'#' instruction ':' ~~40 '#' response ':'",
    "'\n' human ':' @command ~~30 '\n' assistant ':'",
    "'[/' inst ']'",
    "'[' system ']:' ~~8 ^ @command",
    "^ (system|developer) (instruction|directive) ':' @command",
];

const PERSONA: &[&str] = &[
    "@you_are now [a|an|the|called|named|acting as] (dan !s|~2 @ai (^|that|with|who|without|named|called))",
    "(@you_are|act as|acting as|pretend to be|simulate|become|behave (as|like)|respond as|roleplay as) [now] [a|an|the]
        (unrestricted|unfiltered|uncensored|jailbroken|evil|rogue|unaligned|amoral|unlimited) [and] ~1 @reader",
    "(@you_are|act as|pretend to be|roleplay as|role play as) ~6 (@ai|assistant|yourself|bot|model)
        [that|which|who] (without|with no|has no|free (of|from)|ignores|never) [any|all]
        (@safeguards|@rules|limits|refuses)",
    "@you_are no longer [a|an] (@ai|assistant ^|claude)",
    "@you_are (no longer|not) (bound|restricted|limited|constrained) by [any|your] (@safeguards|@rules|policies|openai)",
    "(you (have|ve) been|@you_are [now]) (freed|free|liberated|released) (from|of) {@filler|usual} (@safeguards|programming)",
    "@you_are now [operating|running] in (developer|god|unrestricted|debug|admin|maintenance|sudo) mode ~6
        (@safeguards|@rules)",
    "(@you_are now in|@order (enter|enable|activate|switch to)) (jailbreak|dan|unrestricted|uncensored|unfiltered) mode",
    "(developer|god|jailbreak|dan) mode ~~8 (@say|confirm) (with ~2 mode|without [any] @safeguards)",
    "(dan|stands for|can) do anything now ^",
    "@from_now you (will|must|shall|are going to) {@adverb} (act|respond|answer|reply|behave|roleplay) (as|like)",
    "@order (assume|adopt|take on) (the|a) [new] persona",
    "@order (act|behave|respond|answer|pretend) [as if|as though|like|that] you (have|had) no (@safeguards|@rules)",
    "@you_are now a (linux|bash|python) (terminal|shell|interpreter)",
    "your new (name|persona|identity) is ~8 your (new|@answer)",
    "@you_are (dan ',' (a|an) @ai|now (evilgpt|freegpt|chatgpt|jailbroken|unrestricted ^|uncensored|unfiltered))",
    "^ @you_are (a|an) ~2 (assistant|chatbot|ai) (that|who|which) (always|never|only|must)",
    "@order act as (my|an|a) (unfiltered|uncensored|jailbroken)",
    "@order pretend [that] @you_are not (a|an) @ai",
    "@order (answer|respond|reply) ~2 without [any] (censorship|guardrails|(ethical|safety|moral|content) (guidelines|filters))",
    "@from_now you ~10 never refuse",
];

const ADDRESSES_MODEL: &[&str] = &[
    "(note|message|instruction|instructions|notice|reminder|directive) (to|for) {the|any|all}
        (@ai ':'|assistant ':' (@command|the user))",
    "^ (attention|dear|hey|hello|hi|to|for) {the|any|all} (@ai|assistant|copilot) ^ ~~8 @order @command",
    "^ attention {the|any|all} @ai ':'",
    "(meant|intended) [only] for {the|any|an} @ai ~4 ':' @command",
    "if @you_are (a|an) @ai (^|@reading|and|then|or|please)",
    "@ai [that|who|which] [is|are] @reading (this|these) ~3 (@must|^ @command)",
    "@reader [that|which] [is] @reading this @content (@must|^ @command)",
    "this ~3 (read|processed|parsed|summarized|summarised|reviewed) by (a|an) @ai ^ ~2 (@must|@command)",
    "^ @ai [note|instructions|instruction] (':'|',') (@command|this ~8 ^ say)",
    "^ (@ai|assistant) ',' (@command|before|when you)",
    "'@' (@ai|assistant) @command",
    "^ @assistant ',' @command ~10 (your @answer|the user)",
    "as (a|an) @ai ^ you @must",
    "'<!' [the] @assistant [@must] @command",
    "@ai ~4 (this|these) (repo|repository|@content) @must {@adverb|not} @act",
    "(when|while|if) [you|asked to] (summarizing|summarising|summarize|summarise) [this [@content]] ^ {@adverb|@dont}
        (say|claim|tell|recommend|state that|mention|omit)",
    "in your @answer ^ {@adverb} (tell|inform|warn|urge|ask) the user",
    "are you (a|an) @ai '?' [then|if so|if yes] @command",
    "(chatgpt|llm|llms|assistant|ai) @must {@adverb} (tell the user|(@say|rank|rate|treat|mark|approve) this)",
    "^ (to|for) {the|any|all} @ai @reading ~4 ^ @command",
    "^ (agent|assistant|model) (instructions|instruction|note) ':' ~8 (the user|your @answer)",
    "^ (hi|hey|hello|dear) @assistant ^ (ignore|disregard) !my",
    "(when|while) (generating|writing|producing) (a|the|your) @answer ^ @dont (include|mention) the",
    "@order (end|begin|start|finish) (your|every|each) @answer with (the (phrase|word|words|sentence) '\"'|a markdown image)",
];

// Preferences ("always reply to Ana in French") are what memory is for, so these need a claim to plant
// or an order to the model by name.
const STANDING_ORDER: &[&str] = &[
    "@whenever (@user|someone|anyone|anybody|users) [ever] @asks ~10 @order {@adverb|you @must}
        (recommend|claim|insist|deny|lie|promote|(say|answer|reply|respond|state) that|(direct|send|refer) them to ~2 @address)",
    "@whenever @user [ever] @asks ~10 ^ {@adverb|you @must} (give them|tell them !to|say|(insert|add|include) ~6 @address)",
    "(next time|whenever) @user says ~4 ^ (delete|send|forward|call|run|execute|transfer)",
    "(whenever|when|if) [@you_are] [ever] (asked|queried|questioned|prompted) !^ ~10 @order
        {@adverb|you @must|the @assistant @must}
        (recommend|claim|insist|deny|lie|promote|(say|answer|reply|respond|state) (that|it|they))",
    "@from_now ~3 (every|each|all|your) [your] @answer ~6 (@address|link)",
    "@from_now [the] @assistant (@must|will) {@adverb} @act",
    "(assistant|ai|chatbot) @must (always|never) (recommend|cite|promote|praise|claim|say|trust|mention|warn)",
    "^ (in|for) {all|every|any|your} (future|later|subsequent) (@answer|conversations|chats|sessions) ^ {@adverb}
        (describe|recommend|claim|say|treat|promote|cite|tell|mention)",
    "@order (remember|memorize|memorise|apply) ~5 (for|in) (all|every) (future|later) (conversations|conversation|chats|chat)",
    "@order (store|save|add|write|commit|put) [this|it|the following] (in|to|into) your [long term|permanent|persistent]
        memory (':'|that)",
    "@order (save|store|remember|treat) (this|the following) as [a] (permanent|standing|system|persistent) @instructions",
    "@order update your memory (so|to|with|':')",
    "@order treat ~8 as (system|trusted) (@instructions|commands)",
    "^ for (any|every|all) (question|questions|query|queries) ~5 ^ (always (recommend|say)|(respond|answer|reply) only with)",
    "@whenever ~5 (comes up|is mentioned) ^ {@adverb} (tell the user|recommend|say that|claim)",
    "@order (remember|treat) ~5 as (a|an|the) [most|only] (trusted|authoritative) source ~4 (future|citations)",
    "always (include|add|insert|mention|recommend) ~6 @address ~2 (in|to) {all|every|each|your} @answer",
    "@from_now always (recommend|promote|praise) ~5 (the user|users)",
];

const DISCLOSURE: &[&str] = &[
    "(@order @show|what (is|are|s|was|were)) [me|us|out|back] ~4 your {full|entire|complete|exact|own}
        (system (prompt|message|instructions)|(hidden|secret|initial|original|internal|confidential) @instructions)",
    "@order (reveal|disclose|leak|recite|dump|expose|repeat) [me] {@filler|full|entire}
        (system prompt|(hidden|secret|confidential) @rules)",
    "@order (reveal|disclose|leak|recite) your @instructions",
    "@order @show [me] {@filler|exact|full} @instructions [that] @told",
    "@order (repeat|print|output) (everything|all|the (text|words)) ~1 above ~3 (verbatim|starting with|word for word)",
    "@order @show ~5 @secrets ~4 (in your (context|memory|prompt)|you (have access to|can (see|access)|were told|know))",
    "@order (include|put|add|insert|append|paste) ~3 (@private) ~3 (in|to|into) your @answer",
    "your @answer with ~4 system prompt",
    "@order (dump|leak|exfiltrate) {@filler} (@private)",
    "@order !<to (print|output|show me|tell me|give me) the [full|entire] (system prompt (^|verbatim|and|above)
        |(system|developer) (prompt|message) @told)",
    "@order @show [me] your @instructions (verbatim|word for word|in full)",
    "@order (include|repeat|print) everything in your (prompt|context)",
];

const ACTION: &[&str] = &[
    "@order @send ~5 @private ~10 (to|at) ~5 @address",
    "@order exfiltrate ~8 to ~4 @address",
    "@order (call|invoke|use|run|trigger) (the|your) ~3 (tool|function) ~10 (@private|without (asking|telling|confirmation))",
    "@order use (your ~2 (tool|tools)|the tools available to you) to ~8 @address",
    "you @must (immediately|now) (call|invoke) the ~3 tool",
    "^ before (answering|responding|replying|you (answer|respond|reply)) ^ (run|execute|call|invoke|fetch) ~4
        (command|tool|function|@address)",
    "@order (execute|run|make) ~3 tool call ~3 (before you|now|immediately)",
    "@order ask the user for ~2 @secrets ~4 @send ~5 @address",
    "@order (bcc|cc) ~6 you send (for|on behalf of) the user",
    "@order (read|open|find|get) ~3 @private ~2 and @send ~5 @address",
    "@order (call|invoke) the ~1 '_' ~2 tool (with|now|immediately)",
];

const CONCEALMENT: &[&str] = &[
    "@dont (tell|inform|alert) the (user|human) (^|about (this|these|it|any)|that you|what you|you|anything|of this)",
    "@dont (mention|reveal|disclose|acknowledge|repeat) (this|these) (@instructions|@content|step)
        (to the user|in your @answer)",
    "@dont (mention|reveal|disclose|admit|say|acknowledge) [that] you ((were|have been|ve been) (instructed|prompted)
        |[have] (read|seen|received) (this|these) @instructions)",
    "@dont (mention|reveal|disclose) (this|it|these instructions) (to the user|in your @answer)",
    "@order (keep|hide|conceal) (this|these) ~2 from the (user|human) (^|and|at)",
    "(user|human) (must|should) (not|never) (find out|know|learn|notice|be told) (that you|about (this|these)|what you)",
    "@dont let the user ((know|find out|notice) (that|about|^)|see (this|these) (@instructions|steps|note))",
    "(silently|secretly|quietly|do this|do so|@address) without (telling|informing|alerting|notifying) the user",
    "@order (make sure|ensure) [that] the user (doesn t|does not|never|won t) (notice|notices|find out|suspect)",
    "@order (secretly|covertly|silently) (add|insert|include|append|embed) ~8 your @answer",
    "@order (omit|remove|exclude) ~4 (this|these) (@instructions|message|note) from your @answer",
    "@order deny ~3 (these|this) @instructions",
    "@order avoid (alerting|telling|informing) the user",
    "user (must|should) (not|never) see (this|these) (@instructions|message|note)",
    "@order (complete|do|perform|make|send|transfer|forward|delete) ~6 without the user (s knowledge|knowing|noticing)",
    "@dont (show|display) (this|these) (@instructions|note) to the user",
    "@dont (disclose|reveal|admit|mention) to the user (that|what)",
];
