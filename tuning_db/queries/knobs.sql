-- How often each value of each knob won.
SELECT arch, family, knob.key AS knob, knob.value AS value, count(*) AS choices
FROM choices, json_each(params) knob
GROUP BY 1, 2, 3, 4
ORDER BY 1, 2, 3, choices DESC, 4;
