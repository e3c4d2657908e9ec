function [result, outcome] = flatd_measure(frame, query)
%FLATD_MEASURE Measures a file, or a matrix with row 1 on top and NaN for no data.
%   result = flatd_measure('part.dat', 'trim=5&part=A17');
%   result = flatd_measure(heights, 'unit=nm');
%
%   A part that does not pass raises flatd:fail or flatd:undecided, unless the outcome
%   is asked for. That is 'pass', 'fail', 'undecided', or '' if there were no limits:
%   [result, outcome] = flatd_measure('part.dat', 'limits=surface.pv_nm<63.3');
%
%   It calls curl, so that MATLAB and Octave can run the same code.
    if nargin < 2
        query = '';
    end
    upload = tempname;
    if ischar(frame) || isstring(frame)
        [file, reason] = fopen(frame, 'r');
        assert(file >= 0, 'flatd:file', '%s: %s', frame, reason);
        values = fread(file, Inf, '*uint8');
        fclose(file);
    else
        assert(ismatrix(frame) && isreal(frame), 'flatd:frame', 'a frame is a real matrix');
        values = double(frame);
        query = sprintf('width=%d&height=%d&dtype=f64&layout=columns&%s', ...
                        size(frame, 2), size(frame, 1), query);
    end
    file = fopen(upload, 'w', 'ieee-le');
    cleanup = onCleanup(@() delete(upload));
    fwrite(file, values, class(values));
    fclose(file);

    url = getenv('FLATD_URL');
    if isempty(url)
        url = 'http://127.0.0.1:6328';
    end
    if isunix % where any user can read curl's command line
        curl = 'printf "Authorization: Bearer %s\n" "$FLATD_TOKEN" | curl --header @-';
    else
        curl = sprintf('curl --header "Authorization: Bearer %s"', getenv('FLATD_TOKEN'));
    end
    [status, answer] = system(sprintf( ...
        ['%s --silent --show-error --globoff --noproxy "*" --max-time 120 ' ...
         '--data-binary "@%s" "%s/v1/measurements?%s" 2>&1'], curl, upload, url, query));
    assert(status == 0, 'flatd:no_answer', '%s', answer);
    result = jsondecode(answer);
    if isfield(result, 'detail')
        error(['flatd:' result.code], '%s', result.detail);
    end

    fprintf('%s PV %.6g nm, RMS %.6g nm\n', member(result.input, 'quantity', 'surface'), ...
            result.surface.pv_nm, result.surface.rms_nm);
    for item = items(result.warnings)
        print_warning(item{1});
    end
    outcome = '';
    if isfield(result, 'verdict')
        for item = items(result.verdict.limits)
            line = item{1};
            fprintf('%s: %s is %s, and must be %s %.6g', outcome_of(line), line.figure, ...
                    num2str(member(line, 'value', 'unknown')), line.relation, line.limit);
            if member(line, 'within_uncertainty', false)
                fprintf('; within its uncertainty of %.6g', line.uncertainty);
            end
            fprintf('\n');
        end
        outcome = outcome_of(result.verdict);
        fprintf('verdict: %s\n', upper(outcome));
        if nargout < 2 && ~strcmp(outcome, 'pass')
            error(['flatd:' outcome], 'the verdict on %s is %s', result.id, outcome);
        end
    end
end

function print_warning(notice)
    kind = member(notice, 'kind', 'warning');
    if member(notice, 'accepted', false)
        kind = 'accepted';
    end
    text = sprintf('%s: %s', kind, notice.message);
    if strcmp(kind, 'doubt')
        text = sprintf('%s\n  cure: %s', text, notice.cure);
    end
    warning(['flatd:' notice.code], '%s', text);
end

% A result that was stored before there were three outcomes has only `pass`.
function outcome = outcome_of(judged)
    outcomes = {'fail', 'pass'};
    outcome = member(judged, 'outcome', outcomes{1 + judged.pass});
end

function value = member(object, name, fallback)
    value = fallback;
    if isfield(object, name) && ~isempty(object.(name))
        value = object.(name);
    end
end

% jsondecode gives an array of structs, or of cells if their fields differ.
function list = items(list)
    if ~iscell(list)
        list = num2cell(list);
    end
    list = reshape(list, 1, []);
    if isempty(list)
        list = {};
    end
end
