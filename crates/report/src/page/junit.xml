<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="{{ id }}">
{%- for name, cases in suites %}
  {%- set problems = cases | map(attribute="problem") | select | list %}
  <testsuite name="{{ name }}" tests="{{ cases | length }}" failures="{{ problems | selectattr("kind", "eq", "failure") | list | length }}" errors="{{ problems | selectattr("kind", "eq", "error") | list | length }}">
    {%- for case in cases %}
    <testcase classname="{{ id }}.{{ name }}" name="{{ case.name }}">
      {%- if case.problem %}<{{ case.problem.kind }} message="{{ case.problem.message }}"/>{% endif -%}
    </testcase>
    {%- endfor %}
    <system-out>{{ verdict }}</system-out>
  </testsuite>
{%- endfor %}
</testsuites>
