const ENGLISH = `
  a about above after again all also am an and any anyone anything are as at be because been before
  being below between both but by can could did do does doing during each few for from further had
  has have having he her here hers him his how i if in into is it its itself just may me might more
  most much must my myself no nor not of off on once only or other our ours out over own please same
  shall she should so some someone something such than that the their theirs them then there these
  they this those through to too under until up us very was we were what when where whether which
  while who whom why will with would you your yours
  d ll m re s t ve don doesn didn isn aren`;

const SPANISH = `
  al algo algun alguna como con cual cuando de del donde el ella ellos en entre es esa ese eso esta
  estas este esto estos la las le les lo los mas mi mis muy nos o para pero por que quien se ser si
  sin sobre son su sus te tu tus un una unas uno unos y ya yo`;

/** Character bigrams that are function words in Chinese and Japanese. */
const EAST_ASIAN = `
  一个 可以 我们 这个 什么 しま ます です した して する たい くだ ださ さい いま てく でき きま から ませ せん`;

/** Words that are unrelated to any topic, in the form that `extractWords` returns. */
export const STOP_WORDS: ReadonlySet<string> = new Set(
  [ENGLISH, SPANISH, EAST_ASIAN].join(' ').trim().split(/\s+/),
);

/** Generic request words. They can be significant in a card, so they get a low, nonzero weight. */
export const REQUEST_WORDS: ReadonlySet<string> = new Set(
  `agent assist find get give hello help hi know let like look looking make need provide show tell
   thank thanks try trying use want wish agente ayuda busco necesito puede puedes quiero`.split(
    /\s+/,
  ),
);
