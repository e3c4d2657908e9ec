function result = flatd_measure(frame, query)
%FLATD_MEASURE Measures a file, or a matrix with row 1 on top and NaN for no data.
%   result = flatd_measure('part.dat', 'trim=5&part=A17');
%   result = flatd_measure(heights, 'unit=nm');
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
    [status, answer] = system(sprintf( ...
        ['curl --silent --show-error --globoff --noproxy "*" --max-time 120 ' ...
         '--header "Authorization: Bearer %s" --data-binary "@%s" "%s/v1/measurements?%s" 2>&1'], ...
        getenv('FLATD_TOKEN'), upload, url, query));
    assert(status == 0, 'flatd:no_answer', '%s', answer);
    result = jsondecode(answer);
    if isfield(result, 'detail')
        error(['flatd:' result.code], '%s', result.detail);
    end

    fprintf('PV %.6g nm, RMS %.6g nm\n', result.surface.pv_nm, result.surface.rms_nm);
    for i = 1:numel(result.warnings)
        warning(['flatd:' result.warnings(i).code], '%s', result.warnings(i).message);
    end
end
