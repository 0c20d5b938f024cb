<testsuite name="Mocha Tests" tests="2" failures="0" errors="1" skipped="0" timestamp="Fri, 25 Dec 2026 15:29:32 GMT" time="0.019">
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
</testsuite>
