<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="6" failures="2" disabled="1" errors="0" time="0" timestamp="2026-12-25T15:54:31.666" name="AllTests">
  <testsuite name="A" tests="1" failures="1" disabled="0" skipped="0" errors="0" time="0" timestamp="2026-12-25T15:54:31.666">
    <testcase name="Works" file="a_test.cc" line="2" status="run" result="completed" time="0" timestamp="2026-12-25T15:54:31.666" classname="A">
      <failure message="a_test.cc:2&#x0A;Expected equality of these values:&#x0A;  1 + 1&#x0A;    Which is: 2&#x0A;  3" type=""><![CDATA[a_test.cc:2
Expected equality of these values:
  1 + 1
    Which is: 2
  3]]></failure>
    </testcase>
  </testsuite>
  <testsuite name="B" tests="3" failures="0" disabled="1" skipped="1" errors="0" time="0" timestamp="2026-12-25T15:54:31.666">
    <testcase name="Works" file="a_test.cc" line="3" status="run" result="completed" time="0" timestamp="2026-12-25T15:54:31.666" classname="B" />
    <testcase name="DISABLED_Off" file="a_test.cc" line="4" status="notrun" result="suppressed" time="0" timestamp="1970-01-01T00:00:00.000" classname="B" />
    <testcase name="Skipped" file="a_test.cc" line="5" status="run" result="skipped" time="0" timestamp="2026-12-25T15:54:31.666" classname="B">
      <skipped message="a_test.cc:5&#x0A;"><![CDATA[a_test.cc:5
]]></skipped>
    </testcase>
  </testsuite>
  <testsuite name="All/P" tests="2" failures="1" disabled="0" skipped="0" errors="0" time="0" timestamp="2026-12-25T15:54:31.666">
    <testcase name="Small/0" value_param="1" file="a_test.cc" line="7" status="run" result="completed" time="0" timestamp="2026-12-25T15:54:31.666" classname="All/P" />
    <testcase name="Small/1" value_param="9" file="a_test.cc" line="7" status="run" result="completed" time="0" timestamp="2026-12-25T15:54:31.666" classname="All/P">
      <failure message="a_test.cc:7&#x0A;Expected: (GetParam()) &lt; (5), actual: 9 vs 5" type=""><![CDATA[a_test.cc:7
Expected: (GetParam()) < (5), actual: 9 vs 5]]></failure>
    </testcase>
  </testsuite>
</testsuites>
