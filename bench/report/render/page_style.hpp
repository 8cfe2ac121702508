#pragma once

#include <string_view>

namespace busgauge::report {

// Charts name classes and never colours, so that this one sheet makes them light, dark or fit for paper.
// The series colours start from Okabe and Ito's palette for colour-blind readers.
inline constexpr std::string_view page_style = R"css(
:root{color-scheme:light dark;--page:#fff;--panel:#f6f8fa;--ink:#1c2128;--faint:#59636e;--rule:#d8dee4;
--good:#17753a;--doubtful:#8f5f00;--bad:#c4232b;--accent:#0868ac;
--s0:#0072b2;--s1:#d55e00;--s2:#009e73;--s3:#b8579a;--s4:#c48a00;--s5:#3aa0d8;--s6:#6f55c0;--s7:#667079}
@media screen and (prefers-color-scheme:dark){:root{--page:#11151b;--panel:#1a2029;--ink:#e4e9ef;
--faint:#9ba6b2;--rule:#323b47;--good:#54c97a;--doubtful:#e5b440;--bad:#ff7d75;--accent:#62b0f5;
--s0:#5cb0f2;--s1:#ff9147;--s2:#3fd0a0;--s3:#e592c6;--s4:#e9c54a;--s5:#9edcf5;--s6:#ad98f5;--s7:#a3adb8}}
*{box-sizing:border-box;print-color-adjust:exact;-webkit-print-color-adjust:exact}
body{margin:0;background:var(--page);color:var(--ink);font:15px/1.5 system-ui,"Segoe UI",Roboto,sans-serif}
main{max-width:1120px;margin:auto;padding:28px 24px;display:grid;gap:14px 20px;
grid-template-columns:repeat(2,minmax(0,1fr))}
main>*{grid-column:1/-1;margin:0;min-width:0;overflow-wrap:anywhere}
h1{font-size:24px;line-height:1.25}
h2{font-size:17px;margin-top:16px;padding-bottom:5px;border-bottom:1px solid var(--rule);break-after:avoid}
p,dd,.findings span,.box small{white-space:pre-line}
footer{color:var(--faint);font-size:12px;margin-top:16px}
.neutral,.note{--tone:var(--accent)}.good{--tone:var(--good)}
.doubtful,.warning{--tone:var(--doubtful)}.bad,.fault{--tone:var(--bad)}
.verdict{font-size:17px;font-weight:600;padding:13px 18px;border-radius:8px;border-left:6px solid var(--tone);
background:var(--panel);background:color-mix(in srgb,var(--tone) 11%,var(--page))}
pre,code{font:13px/1.4 ui-monospace,Menlo,Consolas,monospace;background:var(--panel);border-radius:6px}
pre{padding:12px 14px;overflow-x:auto}
code{display:block;width:fit-content;margin-top:5px;padding:4px 9px;white-space:pre-wrap}
dl{display:grid;grid-template-columns:fit-content(35%) 1fr;gap:2px 22px;font-size:14px}
dt{color:var(--faint)}dd{margin:0}
.table{overflow:auto}.long{max-height:640px}
table{border-collapse:collapse;font-size:13.5px;font-variant-numeric:tabular-nums;overflow-wrap:normal}
th,td{padding:4px 11px;text-align:right}td{white-space:nowrap}.l{text-align:left;white-space:normal}
.whole{white-space:nowrap}
th{position:sticky;top:0;background:var(--page);color:var(--faint);font-weight:600;vertical-align:bottom;
box-shadow:inset 0 -1px var(--rule)}
tbody tr:nth-child(even){background:var(--panel)}
.findings{list-style:none;padding:0;display:grid;gap:9px}
.findings li{display:flex;gap:12px;align-items:baseline}
.findings b:not(:empty)::after{content:":"}
.badge{flex:0 0 76px;text-align:center;font-size:11px;font-weight:700;letter-spacing:.04em;padding:1px 0;
text-transform:uppercase;color:var(--tone);border:1px solid;border-radius:11px}
.box{flex:1 1 auto;border:1px solid var(--rule);border-radius:8px;padding:8px 10px;font-size:13px}
.box small{color:var(--faint);margin-left:8px}
.box.leaf{background:var(--panel);text-align:center}.leaf small{display:block;margin:0}
.box:not(.neutral){border:2px solid var(--tone)}
.parts{display:flex;flex-wrap:wrap;gap:8px;margin-top:6px}
figure{border:1px solid var(--rule);border-radius:8px;padding:11px 14px}
figure,tr,li,.leaf{break-inside:avoid}
figcaption{font-weight:600;font-size:14px;margin-bottom:4px}
@media (min-width:820px),print{main>.half{grid-column:auto}}
svg{display:block;width:100%;height:auto;font-size:12px}
svg text{fill:var(--faint)}svg .value{fill:var(--ink)}
.end{text-anchor:end}.middle{text-anchor:middle}
.grid{stroke:var(--rule)}.marker{stroke:var(--bad);stroke-dasharray:4 3}.whisker{stroke:var(--ink);fill:none}
.line{fill:none;stroke:var(--tone);stroke-width:2;stroke-linejoin:round}.dashed{stroke-dasharray:6 4}
.solid{fill:var(--tone)}.range{fill:var(--tone);opacity:.16}.empty{fill:none;stroke:var(--rule)}
.legend{display:flex;flex-wrap:wrap;gap:1px 16px;font-size:12.5px;margin-top:4px}
.legend i{display:inline-block;width:18px;margin:0 6px 3px 0;border-top:3px solid var(--tone)}
.legend i.dashed{border-top-style:dotted}
.s0{--tone:var(--s0)}.s1{--tone:var(--s1)}.s2{--tone:var(--s2)}.s3{--tone:var(--s3)}
.s4{--tone:var(--s4)}.s5{--tone:var(--s5)}.s6{--tone:var(--s6)}.s7{--tone:var(--s7)}
@media print{body{font-size:12px}main{padding:0;max-width:none}.table,pre{overflow:visible;max-height:none}
pre{white-space:pre-wrap;font-size:10px}table{font-size:10px}th{position:static}th,td{padding:2px 6px}}
)css";

}  // namespace busgauge::report
