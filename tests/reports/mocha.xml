<testsuite name="Mocha Tests" tests="6" failures="0" errors="2" skipped="0" timestamp="Fri, 25 Dec 2026 15:29:31 GMT" time="0.009">
<testcase classname="" name="top" file="/project/a.js" time="0"/>
<testcase classname="a" name="works" file="/project/a.js" time="0.002"><failure>Expected values to be strictly equal:

2 !== 3


      + expected - actual

      -2
      +3
      
AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:

2 !== 3

    at Context.&#x3C;anonymous&#x3E; (a.js:1:72)
    at process.processImmediate (node:internal/timers:483:21)</failure></testcase>
<testcase classname="a" name="after" file="/project/a.js" time="0"/>
<testcase classname="a inner" name="works" file="/project/a.js" time="0"/>
<testcase classname="b" name="works" file="/project/a.js" time="0"/>
<testcase classname="b" name="skipped" file="/project/a.js" time="0"><skipped/></testcase>
<testcase classname="hook" name="&#x22;before all&#x22; hook for &#x22;hidden&#x22;" file="/project/a.js" time="0"><failure>setup
Error: setup
    at Context.&#x3C;anonymous&#x3E; (a.js:1:283)
    at process.processImmediate (node:internal/timers:483:21)</failure></testcase>
</testsuite>
